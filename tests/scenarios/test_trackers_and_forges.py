"""Repeated events, echoes, broken lists, quotas, and being down at the worst moment."""

import signal

import pytest

from tests.integrations.connected import LANDING, OPENS, WAITS, Connected, project_on
from tests.support.stack import is_gone, signal_all
from tests.support.team import Run, Team
from tests.support.waiting import eventually

pytestmark = pytest.mark.integrations


@pytest.fixture
def own_team(new_stack):
    """On a stack that the test may stop."""
    stack = new_stack(RENSEI_RECONCILE_SECONDS="1")
    stack.up()
    return Team(stack, stack.owner_key)


def restart(stack):
    processes = stack.every_process()
    signal_all(processes, signal.SIGKILL)
    eventually(lambda: all(map(is_gone, processes)))


def linear_and_github(team, stand_in, **wish):
    host = Connected(team, stand_in("github"))
    host.bind(as_source=False)
    front = Connected(team, stand_in("linear"))
    front.bind(workflow=LANDING, **wish)
    return front, host


def test_one_event_four_times_is_one_run_and_three_from_one_hook_are_three(own_team, stand_in):
    front, host = linear_and_github(own_team, stand_in)
    linear = front.world
    linear.hook_url = None
    linear.assign(linear.file("Once", by="ada"), by="ada")
    first = list(linear.webhooks)

    for is_restarted in (True, True, False, False):
        for webhook in first:
            assert linear.deliver(webhook, front.hook_url).status_code == 200
        if is_restarted:
            restart(own_team.stack)
            own_team.stack.up()
    front.reaches(front.run(), "waiting")

    assert (len(front.runs()), len(host.world.pulls)) == (1, 1)
    assert len([each for each in front.deliveries() if each["event"] != "poll"]) == len(first)

    linear.hook_url = front.hook_url
    for title in "abc":
        linear.assign(linear.file(title, by="ada"), by="ada")
    front.run(4)

    assert len({webhook.payload["webhookId"] for webhook in linear.webhooks}) == 1
    assert sorted(run.title for run in front.runs()) == ["Once", "a", "b", "c"]


def test_our_own_comment_starts_nothing_and_a_persons_steers_once(
    team, stand_in, repo, model, latch
):
    world = stand_in("github")
    front = Connected(team, world)
    project_on(team, repo)
    model.script = [("run", {"command": latch.hold()})]
    wish = {"model": model.choice(), "toolchain": latch.toolchain, "agent_command": None}
    front.bind(as_repository=False, workflow=WAITS, **wish)
    issue = world.file("Fix it", by="ada", labels=["rensei"])
    run = front.run()
    eventually(lambda: model.calls)
    front.said(issue, "Work has started.")

    world.comment(issue, "Mind the cache.", by="ada")
    front.logged("It steers the session.")
    front.poll()
    front.quiet()
    eventually(lambda: any("Mind the cache." in each["text"] for each in run.activity("plan")))
    latch.release()
    front.reaches(run, "waiting")
    front.said(issue, "ready for sign-off")
    front.quiet()

    assert model.calls[-1].content.count(b"Mind the cache.") == 1
    assert len(team.chain("session.steered")) == len(team.chain("ticket.commented")) == 1
    assert [each.way for each in front.runs()] == [["plan:passed", "signoff:"]]


def test_a_list_whose_second_page_fails_cancels_no_run(team, stand_in, repo):
    world = stand_in("linear")
    front = Connected(team, world, webhooks=False)
    project_on(team, repo)
    for number in range(120):
        world.file(f"Issue {number}", by="ada", labels=["rensei"])
    front.bind(workflow=WAITS, concurrency=0)
    eventually(lambda: len(team.chain("run.started")) == 120)

    world.fail(world.is_second_page, times=1000)
    front.until(lambda: "answered 502" in team.all("sources")[0]["problem"])
    world.heal()
    front.until(lambda: not team.all("sources")[0]["problem"])

    assert [run["status"] for run in team.all("runs")] == ["running"] * 120


def test_fifty_open_pull_requests_use_under_half_the_quota_and_a_limit_pauses_all(team, stand_in):
    """The hour is its 120 polls, back to back. A check ends, or someone writes, at each."""
    world = stand_in("github")
    world.require_check()
    host = Connected(team, world, webhooks=False)
    host.bind(workflow=OPENS, concurrency=50)
    issues = [world.file(f"Issue {n}", by="ada", labels=["rensei"]) for n in range(50)]
    host.poll()
    # Listing fifty runs at each look would take the processor from them.
    waiting = "SELECT id FROM workflows_run WHERE org_id = %s AND reason ~ 'required checks'"
    eventually(lambda: len(team.stack.sql(waiting, [team.me["org"]])) == 50, seconds=900)
    host.rest()
    heads, before = [run["head_sha"] for run in team.all("runs")], world.quota_used

    for number in range(120):
        if number % 2 and heads:
            world.report_check(heads.pop(), passed=True)
        elif number % 4 == 0:
            world.comment(issues[number % 50], "Any news?", by="eve")
        host.poll()
        host.rest()

    assert world.quota_used - before < 5000 / 2
    assert {run["status"] for run in team.all("runs")} == {"waiting"}

    world.limit_rate(600)
    host.until(lambda: host.fields["status"] == "paused")
    made = len(world.calls)
    host.reaches(Run(team, team.all("runs")[0]).approve(), "running", "rate limit")

    assert (
        team.request("POST", "runs", title="More", project="app").json()["code"] == "rate_limited"
    )
    assert len(world.calls) == made


def test_required_checks_that_never_report_are_no_pass(team, stand_in):
    world = stand_in("github")
    world.require_check()
    host = Connected(team, world)
    host.bind(
        workflow=LANDING.replace("{action: pr.checks}", "{action: pr.checks, timeoutSeconds: 1}")
    )
    world.file("Fix it", by="ada", labels=["rensei"])
    run = host.reaches(host.run(), "running", "Waiting for required checks")

    world.approve(world.pulls[0].number, by="ada")
    host.reaches(run, "escalated", "Waited 1 s for required checks")

    assert world.pulls[0].state == "open"
    assert team.chain("gate.approved") == []


def test_a_ticket_closed_while_we_were_down_cancels_its_run(own_team, stand_in):
    front, host = linear_and_github(own_team, stand_in)
    issue = front.world.file("Fix it", by="ada", labels=["rensei"])
    run = front.reaches(front.run(), "waiting")
    front.said(issue, "ready for sign-off")
    own_team.stack.sql("UPDATE integrations_connection SET poll_due_at = now() + '1 hour'")
    front.rest()
    own_team.stack.cli("down")

    front.world.close_issue(issue, by="ada")
    host.world.approve(host.world.pulls[0].number, by="ada")
    own_team.stack.up()
    host.poll()
    front.reaches(run, "cancelled", "The ticket was closed")

    assert run.way[-1] == "merge:cancelled"
    assert "fix.txt" not in host.world.repo.files()


def test_a_crash_between_the_merge_and_the_tracker_closes_once_and_starts_dependants(
    own_team, stand_in
):
    front, host = linear_and_github(own_team, stand_in)
    linear = front.world
    first, second = linear.file("First", by="ada", labels=["rensei"]), linear.file("Next", by="ada")
    run = front.reaches(front.run(), "waiting")
    linear.block(second, first)
    linear.assign(second, by="ada")
    dependant = front.reaches(front.run(2), "running", "blockers")
    linear.hook_url = None
    linear.fail(linear.is_write, times=1000)

    host.world.approve(host.world.pulls[0].number, by="ada")
    front.reaches(run, "running", "Linear answered 502")
    restart(own_team.stack)

    assert (host.world.pulls[0].state, linear.is_open(first)) == ("merged", True)

    linear.heal()
    own_team.stack.up()
    front.reaches(run, "succeeded")

    assert linear.times_closed(first) == 1
    assert sum("Merged into" in text for text in linear.said_on(first)) == 1
    assert front.reaches(dependant, "waiting").base_sha == run.merge_sha


def test_linear_is_acknowledged_while_no_worker_is_free(own_team, stand_in):
    front = Connected(own_team, stand_in("linear"))
    issue = front.world.file("Fix it", by="ada")
    worker = own_team.stack.process("worker")
    worker.suspend()
    try:
        front.world.assign(issue, by="ada")

        assert front.said(issue, "")
    finally:
        worker.resume()
