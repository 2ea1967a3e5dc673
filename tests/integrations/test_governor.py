"""Which repository, in which order, how many at once, and how much for one ticket."""

from itertools import pairwise

import pytest

from apps.tickets.models import Priority
from tests.integrations.connected import LANDING, SHORT, WAITS, Connected, project_on
from tests.support.agents import agent, verdict
from tests.support.repos import Repo
from tests.support.team import Run


@pytest.fixture
def world(stand_in):
    return stand_in("linear")


@pytest.fixture
def front(team, world, repo):
    front = Connected(team, world)
    front.project = project_on(team, repo)
    return front


def hand_over(world, title, **details):
    issue = world.file(title, by="ada", **details)
    world.assign(issue, by="ada")
    return issue


def test_a_rule_picks_the_repository_and_a_person_is_asked_when_none_does(
    team, world, front, tmp_path
):
    web = project_on(team, Repo(tmp_path / "site"), "web")
    front.bind(workflow=SHORT, labels=["Backend"])
    front.bind(workflow=SHORT, project="web", labels=["frontend"])

    hand_over(world, "Ruled", labels=["backend"])

    assert front.run().project == front.project["id"]

    unclear = hand_over(world, "Unclear", labels=["backend", "frontend"])
    [question] = front.said(unclear, "Which repository")

    assert all(choice in question for choice in ("app/default", "web/default  (site)"))

    world.comment(unclear, "app", by="eve")
    front.logged("eve is mapped to no member")
    world.comment(unclear, "It is in site.", by="ada")

    assert (front.run(2).title, front.run(2).project) == ("Unclear", web["id"])


def test_a_component_picks_the_repository(team, stand_in, repo, tmp_path):
    world = stand_in("jira")
    front = Connected(team, world)
    project_on(team, repo)
    web = project_on(team, Repo(tmp_path / "site"), "web")
    front.bind(workflow=SHORT)
    front.bind(workflow=SHORT, project="web", components=["Storefront"])

    hand_over(world, "Ruled", components=["Storefront"])

    assert front.run().project == web["id"]


def test_tickets_start_by_priority_within_the_projects_concurrency(team, world, front, latch):
    script = agent(plan=latch.hold())
    front.bind(workflow=WAITS, concurrency=1, agent_command=script, toolchain=latch.toolchain)
    hand_over(world, "First come", priority=Priority.LOW)
    front.run().until_held("plan")
    for priority in (Priority.LOW, Priority.NONE, Priority.URGENT, Priority.HIGH):
        hand_over(world, priority.label, priority=priority)
    front.run(5)

    for run in front.runs()[1:]:
        assert front.reaches(run, "running", "concurrency is 1").sessions() == []

    latch.release()
    runs = [front.reaches(run, "waiting") for run in front.runs()]
    sessions = sorted(
        ((r.session("plan"), r.title) for r in runs), key=lambda s: s[0]["started_at"]
    )

    assert [title for _, title in sessions] == ["First come", "Urgent", "High", "None", "Low"]
    for (earlier, _), (later, _) in pairwise(sessions):
        assert earlier["ended_at"] <= later["started_at"]


def test_a_blocked_ticket_waits_and_takes_no_room(world, front):
    front.bind(workflow=SHORT, concurrency=1)
    blocker, issue = world.file("First", by="ada"), world.file("Second", by="ada")
    world.block(issue, blocker)
    world.assign(issue, by="ada")
    held = front.reaches(front.run(), "running", "Held until its blockers close")
    front.said(issue, "Held until its blockers close")
    hand_over(world, "Unrelated", priority=Priority.LOW)

    assert front.reaches(front.run(2), "succeeded")
    assert held.sessions() == []

    world.close_issue(blocker, by="ada")

    assert front.reaches(held, "succeeded")


def test_one_ticket_can_use_only_so_many_sessions_over_all_its_runs(team, world, front):
    front.bind(workflow=SHORT, agent_command=agent(plan=verdict("blocked", "Why?")))
    team.patch(f"projects/{front.project['id']}", sessions_per_ticket=2)
    issue = hand_over(world, "Vague")
    front.reaches(front.run(), "escalated", "Why?").retry().settle().cancel()

    world.mention(issue, "try again", by="ada")
    again = front.reaches(front.run(2), "escalated", "all of its 2 sessions")

    assert again.sessions() == []

    team.patch(f"projects/{front.project['id']}", sessions_per_ticket=3)

    assert again.retry().settle().reason == "Why?"


def test_a_late_blocker_or_a_broken_tracker_holds_only_its_own_merge(team, world, front, repo):
    script = agent(develop='echo fixed > "$(cat /proc/sys/kernel/random/uuid)"')
    front.bind(workflow=LANDING, agent_command=script)
    issue, blocker = hand_over(world, "Late"), world.file("First", by="ada")
    run = front.reaches(front.run(), "waiting")
    world.block(issue, blocker)
    world.comment(issue, "It has to wait.", by="ada")
    front.logged("The next agent is told")

    front.reaches(run.approve(), "running", "Held until its blockers close")
    world.fail(lambda call: not team.all("tickets")[0]["blockers"], times=1000)
    world.close_issue(blocker, by="ada")
    front.reaches(run, "running", "Linear answered 502")
    other = Run(team, team.post("runs", title="Other", project="app", workflow=LANDING))

    assert other.settle().approve().settle().status == "succeeded"

    world.heal()

    assert front.reaches(run, "succeeded").merge_sha == repo.tip()
