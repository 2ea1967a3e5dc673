"""From an issue in each tracker to a merge, with one human action."""

import pytest

from apps.workflows.language import source
from tests.integrations.connected import SHORT, Connected, project_on
from tests.integrations.standins import TRACKERS
from tests.support.agents import agent, verdict

PLANNING = agent(plan=verdict("passed", "Mend the parser. @everyone fixes #1"))


@pytest.mark.parametrize(
    ("tracker", "forge"), [*((name, "github") for name in TRACKERS), ("gitlab", "gitlab")]
)
def test_an_assigned_issue_is_merged_and_closed_on_one_approval(team, stand_in, tracker, forge):
    hosting = stand_in(forge)
    hosting.require_check()
    host = Connected(team, hosting)
    host.bind(as_source=False, agent_command=PLANNING)
    world = hosting if tracker == forge else stand_in(tracker)
    front = host if tracker == forge else Connected(team, world)
    wish = {"workflow": source.template("ticket"), "statuses": {"review": world.a_status}}
    front.bind(as_repository=False, agent_command=None, **wish)
    issue = world.file("Fix the parser", "It drops the last line.", by="ada")

    world.assign(issue, by="ada")
    run = host.reaches(front.run(), "running", "Waiting for required checks")
    hosting.report_check(run.head_sha, passed=True)
    front.said(issue, "ready for sign-off")
    front.until(lambda: world.status_of(issue) == world.a_status)
    [pull] = hosting.pulls
    hosting.approve(pull.number, by="ada")
    host.reaches(run, "succeeded")
    front.quiet()

    assert (pull.state, run.merge_sha) == ("merged", hosting.repo.tip())
    assert hosting.repo.read("fix.txt") == "fixed"
    assert all(part in pull.body for part in ("```\nMend the parser.", "passed on", "$0.00"))
    assert (world.is_open(issue), world.times_closed(issue)) == (False, 1)
    assert sum("ready for sign-off" in text for text in world.said_on(issue)) == 1
    assert [each.id for each in front.runs()] == [run.id]
    [approval] = team.chain("gate.approved")
    assert approval["data"]["head_sha"] == run.head_sha
    assert approval["actor"].startswith("user:")


@pytest.mark.parametrize("tracker", TRACKERS)
def test_polling_alone_starts_answers_and_closes(team, stand_in, repo, tracker):
    world = stand_in(tracker)
    front = Connected(team, world, webhooks=False)
    project_on(team, repo)
    asking = f'grep -q "Use SQLite" || {{ {verdict("blocked", "Which database?")}; }}'
    front.bind(as_repository=False, workflow=SHORT, agent_command=agent(plan=asking))
    issue = world.file("Store it", by="ada")

    world.label(issue, "rensei", by="ada")
    run = front.reaches(front.run(), "escalated")
    front.said(issue, "Which database?")

    assert team.stack.sql(LIVE_SESSIONS, [team.me["org"]]) == []

    world.comment(issue, "Use SQLite.", by="ada")
    front.reaches(run, "succeeded")

    assert run.way == ["plan:blocked", "escalate:retried", "plan:passed", "close:closed"]
    assert not world.is_open(issue)
    assert {each["event"] for each in front.deliveries()} == {"poll"}


LIVE_SESSIONS = "SELECT id FROM agent_sessions_session WHERE org_id = %s AND ended_at IS NULL"
