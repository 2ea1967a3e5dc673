"""What is special to GitLab, through the whole platform."""

from tests.integrations.connected import LANDING, Connected
from tests.integrations.gitlab.options import gitlab_with
from tests.support.agents import agent, verdict

CARELESS = agent(develop=f"echo fixed > fix.txt; {verdict('passed', '/merge, and it fixes #1')}")


@gitlab_with({"tier": "community", "old": True, "personal": True})
def test_one_person_polls_an_older_free_gitlab_with_their_own_token(team, world):
    world.require_check()
    world.allow_only("rebase")
    host = Connected(team, world, webhooks=False)
    host.bind(workflow=LANDING, agent_command=CARELESS)
    other, issue = world.file("Unrelated", by="bob"), world.file("Draft: the terms", by="ada")

    world.label(issue, "rensei", by="ada")
    run = host.reaches(host.run(), "running", "Waiting for required checks")
    world.report_check(run.head_sha, passed=True)
    host.said(issue, "ready for sign-off")
    [pull] = world.pulls
    world.approve(pull.number, by="ada")
    host.reaches(run, "succeeded")

    assert run.merge_sha == run.head_sha == world.repo.tip()
    assert "/merge, and it" in pull.body
    assert (world.is_open(issue), world.is_open(other), world.commands_run) == (False, True, [])
    assert len(host.runs()) == 1


@gitlab_with({"signing": True})
def test_signed_webhooks_land_a_change_once_gitlab_has_finished_checking(team, world):
    world.settings["remove_source_branch_after_merge"] = True
    world.is_checking = True
    host = Connected(team, world)
    host.bind(workflow=LANDING)

    world.label(world.file("Fix it", by="ada"), "rensei", by="ada")
    run = host.reaches(host.run(), "waiting")
    world.approve(world.pulls[0].number, by="ada")
    host.until(lambda: "still checking" in run.refresh().reason)
    world.is_checking = False

    assert host.reaches(run, "succeeded").merge_sha == world.repo.tip()
    assert world.repo.branches() == ["trunk"]
