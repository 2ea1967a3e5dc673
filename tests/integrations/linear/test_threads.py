"""What we say in an agent session."""

import json
import time
from types import SimpleNamespace
from uuid import uuid4

import pytest

from apps.core.errors import Unavailable
from apps.integrations.linear import mirror
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Delivery
from apps.projects.models import Environment
from apps.tickets.models import Ticket
from apps.workflows.models import Run
from tests.integrations.linear.helpers import row, workspace
from tests.support.agents import IMPLEMENT_OR_ESCALATE, agent, verdict
from tests.support.waiting import eventually

RUN = ("Run", "http://127.0.0.1/runs/1/")
PULL = ("Pull request", "http://127.0.0.1/pull/1")


def delegated(world, source, **fields):
    issue = world.file("Fix it", by="ada")
    world.assign(issue, by="ada")
    (session,) = world.sessions_on(issue)
    return row(source, issue, thread=session["id"], **fields), session


def last_delivery(world, connection):
    return Delivery(connection=connection, body=json.dumps(world.webhooks[-1].payload))


@pytest.fixture
def project(team):
    return team.post("projects", name="App", slug="app")


@pytest.fixture
def ticket(team, project):
    tracker = team.post("trackers", project=project["id"], name="Tickets")
    return Ticket.objects.create(project_id=project["id"], tracker_id=tracker["id"], number=1)


def test_each_tone_sets_the_sessions_status_and_links_stay_on_top(world, tracker, source):
    issue, session = delegated(world, source)
    statuses = []

    for tone, links in zip(Tone, [(RUN,), (RUN, PULL), (RUN,), ()], strict=True):
        tracker.post(issue, key=uuid4(), message=Message(tone, "News.", links=links))
        statuses.append(session["status"])

    assert statuses == ["active", "awaitingInput", "complete", "error"]
    assert [(each["label"], each["url"]) for each in session["externalLinks"]] == [RUN, PULL]
    assert [act.kind for act in tracker.read(issue.external_id).acts] == ["assigned"]


def test_a_run_by_label_opens_one_session_though_replies_are_lost(
    world, service, connection, tracker, source, ticket
):
    issue = row(source, world.file("Fix it", by="ada", labels=["rensei"]), ticket=ticket)
    post = {"key": uuid4(), "message": Message(Tone.PROGRESS, "Started.")}

    for lost in (b"CreateSession", b"CreateActivity"):
        world.fail(lambda call, lost=lost: lost in call.content, after_acting=True)
        with pytest.raises(Unavailable):
            tracker.post(issue, **post)
    tracker.post(issue, **post)

    (session,) = world.sessions_on(issue.external_id)
    assert (len(session["activities"]), world.said_on(issue.external_id)) == (1, ["Started."])
    assert [act.kind for act in tracker.read(issue.external_id).acts] == ["labelled"]
    assert not service.is_urgent(last_delivery(world, connection))


@workspace(sessions=False)
def test_an_app_without_sessions_is_warned_and_comments(
    world, service, connection, tracker, source, ticket
):
    issue = row(source, world.file("Fix it", by="ada"), ticket=ticket)
    world.assign(issue.external_id, by="bob")

    tracker.post(issue, key=uuid4(), message=Message(Tone.PROGRESS, "Started."))

    assert world.said_on(issue.external_id) == ["Started."]
    assert [act.by.handle for act in tracker.read(issue.external_id).acts] == ["bob"]
    assert "Agent session events" in service.inspect(connection).warnings[0]


def test_a_post_to_a_deleted_thread_becomes_a_comment(world, tracker, source):
    issue, session = delegated(world, source)
    del world.sessions[session["id"]]

    tracker.post(issue, key=uuid4(), message=Message(Tone.RESULT, "Merged.", links=(RUN,)))

    assert "Merged." in world.said_on(issue.external_id)[0]


def test_a_new_session_is_acknowledged_once(world, service, connection, source, project):
    source.bindings.create(environment=Environment.objects.get(project=project["id"]))
    issue, session = delegated(world, source)
    delivery = last_delivery(world, connection)

    service.acknowledge(delivery)
    service.acknowledge(delivery)

    assert service.is_urgent(delivery)
    assert world.said_on(issue.external_id) == ["Rensei has received this."]
    assert session["status"] == "active"
    world.reply(issue.external_id, "Thanks.", by="ada")
    assert not service.is_urgent(last_delivery(world, connection))


def test_a_late_acknowledgement_does_not_bury_a_question(
    world, service, connection, tracker, source
):
    issue, session = delegated(world, source)
    delivery = last_delivery(world, connection)
    tracker.post(issue, key=uuid4(), message=Message(Tone.QUESTION, "Which repository?"))

    service.acknowledge(delivery)

    assert session["status"] == "awaitingInput"


def test_a_session_in_an_unbound_team_is_told_so(world, service, connection, source):
    issue = world.file("Fix it", by="ada")
    world.assign(issue, by="ada")

    service.acknowledge(last_delivery(world, connection))

    assert "not bound" in world.said_on(issue)[0]
    assert world.sessions_on(issue)[0]["status"] == "error"


@pytest.fixture
def tend(service, connection, monkeypatch):
    """Lets some seconds pass on the mirror's clock, and runs the timer."""
    clock = SimpleNamespace(now=time.time())
    monkeypatch.setattr(mirror, "time", SimpleNamespace(time=lambda: clock.now))

    def after(seconds):
        clock.now += seconds
        service.tend(connection)

    return after


@pytest.fixture
def working(team, repo, latch, world, source):
    """Starts a run whose agent says `lines` things and holds. It has a thread in Linear."""

    def start(lines, then=":"):
        script = f"seq -f '@all %g' {lines}\n{latch.hold()}\n{then}"
        order = {"workflow": IMPLEMENT_OR_ESCALATE, "toolchain": latch.toolchain}
        run = team.start(repo, agent_command=agent(develop=script), **order)
        run.until_held("implement")
        issue, _ = delegated(world, source, ticket=Run.objects.get(id=run.id).ticket)
        return run, issue.external_id

    yield start
    latch.release()


def test_activity_is_mirrored_once_in_a_batch_that_says_what_it_left_out(
    world, working, tend, latch
):
    run, issue = working(50, then=f"echo more; {latch.hold('again')}")
    world.fail(world.is_write, after_acting=True)

    with pytest.raises(Unavailable):
        tend(0)
    latch.release()
    eventually(lambda: any("more" in each["text"] for each in run.activity()))
    for _ in range(3):
        tend(10)
    run.cancel()

    first, second = world.said_on(issue)
    assert "left out: 31." in first
    assert first.split("```")[1].split("\n")[1:-2] == [f"@all {n}" for n in range(32, 51)]
    assert "more" in second
    assert "@all" not in second


def test_the_mirror_takes_turns_on_a_share_of_the_quota(world, tracker, working, tend):
    issues = [working(1)[1] for _ in range(2)]

    def batches():
        return sorted(len(world.said_on(issue)) for issue in issues)

    world.quota, world.quota_used = 600, 400
    tracker.read(issues[0])
    tend(0)
    assert batches() == [0, 0]

    world.quota_used = 0
    tracker.read(issues[0])
    tend(0)
    tend(29)
    assert batches() == [0, 1]

    tend(2)
    assert batches() == [1, 1]


def test_nothing_is_mirrored_while_a_run_waits_or_once_it_has_stopped(world, working, tend, latch):
    cancelled, first = working(1)
    waiting, second = working(1, then=verdict("blocked"))
    cancelled.cancel().settle()
    latch.release()
    assert waiting.settle().status == "escalated"

    tend(60)

    assert world.said_on(first) == world.said_on(second) == []
