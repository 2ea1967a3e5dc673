"""Whole runs, for what the journeys of all services do not cover."""

from tests.integrations.connected import LANDING, Connected


def test_an_app_on_an_enterprise_server_outlives_its_tokens(team, stand_in):
    world = stand_in("github", app=True, enterprise=True, classic=True)
    world.require_check(app="github-actions")
    world.require_approvals(1)
    host = Connected(team, world)
    host.bind(workflow=LANDING)
    admit = world.admit

    def expire_under_the_first_push(call):
        if call.query.get("service") == "git-receive-pack" and len(world.tokens) == 1:
            world.expire_tokens()
        admit(call)

    world.admit = expire_under_the_first_push
    issue = world.file("Fix it", by="ada")

    world.mention(issue, "please", by="ada")
    run = host.reaches(host.run(), "running", "Waiting for required checks")

    assert len(world.tokens) == 2

    world.report_check(run.head_sha, passed=True)
    host.reaches(run, "waiting", "1 more reviewer")
    world.expire_tokens()
    world.approve(world.pulls[0].number, by="ada")
    host.reaches(run, "succeeded")
    host.until(lambda: not world.is_open(issue))

    assert run.merge_sha == world.repo.tip()
    assert (len(world.tokens), world.times_closed(issue), host.fields["problem"]) == (3, 1, "")
