"""One act for each thing that a person did, however many records Linear keeps of it."""

import time
from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from apps.core.errors import Unavailable
from apps.core.signatures import BadSignature
from apps.integrations.contract import Act
from apps.integrations.linear.ids import own_id
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Phase
from tests.integrations.linear.helpers import row, workspace

Kind = Act.Kind


def story(tracker, issue):
    acts = sorted(tracker.read(issue).acts, key=lambda act: act.at)
    return [(act.kind, act.by.handle, act.thread) for act in acts]


def threads_on(world, issue):
    return [session["id"] for session in world.sessions_on(issue)]


def versions(tracker, source, watched=()):
    since = timezone.now() - timedelta(minutes=2)
    return {each.id: each.version for each in tracker.changes(source, since=since, watched=watched)}


def test_a_delegation_a_reply_and_a_stop_are_three_acts_in_one_thread(world, tracker):
    issue = world.file("Fix it", by="eve")
    world.assign(issue, by="ada")
    world.reply(issue, "Use the cache.", by="bob")
    world.stop(issue, by="cy")
    (thread,) = threads_on(world, issue)

    assert story(tracker, issue) == [
        (Kind.ASSIGNED, "ada", thread),
        (Kind.MENTIONED, "bob", thread),
        (Kind.STOPPED, "cy", thread),
    ]


def test_each_mention_has_its_own_thread_wherever_it_is_written(world, tracker):
    issue = world.file("Fix it", "Over to @rensei.", by="ada")
    world.mention(issue, "look", by="bob")
    world.mention(issue, "and here", by="dee", parent=world.comment(issue, "Hm.", by="cy"))
    in_description, on_top, in_reply = threads_on(world, issue)

    assert story(tracker, issue) == [
        (Kind.MENTIONED, "ada", in_description),
        (Kind.MENTIONED, "bob", on_top),
        (Kind.COMMENTED, "cy", ""),
        (Kind.MENTIONED, "dee", in_reply),
    ]


def test_only_the_delegation_that_stands_counts(world, tracker):
    issue = world.file("Fix it", by="ada")
    world.assign(issue, by="ada")
    world.unassign(issue, by="ada")

    assert story(tracker, issue) == []

    world.assign(issue, by="eve")

    assert story(tracker, issue) == [(Kind.ASSIGNED, "eve", threads_on(world, issue)[-1])]


def test_a_delegation_that_the_history_lacks_is_still_the_delegators(world, tracker):
    world.unlogged_for = timedelta(minutes=3)
    issue = world.file("Fix it", by="ada")
    world.assign(issue, by="eve")

    assert story(tracker, issue) == [(Kind.ASSIGNED, "eve", *threads_on(world, issue))]


@pytest.mark.parametrize("words", [(), ("please",)], ids=["delegation", "mention"])
def test_a_reading_waits_for_the_session_that_is_about_to_open(world, tracker, words, monkeypatch):
    issue = world.file("Fix it", by="ada")
    world.held_sessions = []
    (world.mention if words else world.assign)(issue, *words, by="ada")
    then = timezone.now()

    monkeypatch.setattr(timezone, "now", lambda: then)
    with pytest.raises(Unavailable, match="still opening"):
        tracker.read(issue)

    monkeypatch.setattr(timezone, "now", lambda: then + timedelta(minutes=1))
    assert [act.thread for act in tracker.read(issue).acts] == [""]

    world.release_sessions()
    assert [act.thread for act in tracker.read(issue).acts] == threads_on(world, issue)


def test_another_agents_session_is_not_ours(world, tracker):
    issue = world.file("Fix it", by="ada")
    world.mention(issue, "go", by="ada")
    world.comments[world.sessions_on(issue)[0]["comment"]["id"]]["body"] = "@other go"
    world.sessions_on(issue)[0]["appUser"] = world.users["ada"]
    world.stop(issue, by="ada")

    assert story(tracker, issue) == [(Kind.COMMENTED, "ada", "")]


@workspace(credential="api_key")
def test_with_a_key_its_owners_comments_count_and_our_own_do_not(world, tracker, source):
    issue = world.file("Fix it", by="ada")
    world.assign(issue, by="ada")
    tracker.post(row(source, issue), key=uuid4(), message=Message(Tone.PROGRESS, "Started."))
    world.comment(issue, "Started.", by="rensei")
    imitation = world.comment(issue, "@rensei go on", by="bob")
    world.comments[imitation]["id"] = own_id("anything")

    assert story(tracker, issue) == [
        (Kind.ASSIGNED, "ada", ""),
        (Kind.COMMENTED, "rensei", ""),
        (Kind.MENTIONED, "bob", ""),
    ]
    assert versions(tracker, source).keys() == {issue}


@workspace(credential="api_key")
def test_a_mention_that_someone_else_edits_in_is_not_the_authors(world, tracker):
    own, edited = world.file("a", "For @rensei", by="ada"), world.file("b", by="ada")
    world.describe(edited, "For @rensei", by="eve")

    assert story(tracker, own) == [(Kind.MENTIONED, "ada", "")]
    assert story(tracker, edited) == []


def test_polling_sees_a_stop_and_a_reply_in_one_call(world, tracker, source):
    issue = world.file("Fix it", by="ada")
    world.mention(issue, "go", by="ada")
    seen = [versions(tracker, source)[issue]]
    world.stop(issue, by="ada")
    seen.append(versions(tracker, source)[issue])
    world.reply(issue, "Try again.", by="ada")
    made = len(world.calls)
    seen.append(versions(tracker, source)[issue])

    assert len(set(seen)) == 3
    assert len(world.calls) == made + 1


def test_polling_leaves_another_team_alone_but_for_what_is_watched(world, tracker, source):
    other = world.add_team("OPS", "Operations")
    theirs, deleted = (world.file(title, by="ada", team=other) for title in "ab")
    world.assign(theirs, by="ada")
    world.reply(theirs, "@rensei go", by="ada")
    world.delete_issue(deleted)

    assert versions(tracker, source, watched=[deleted]).keys() == {deleted}


def test_long_lists_are_read_together_and_only_blocks_block(world, tracker):
    issue = world.file("Fix it", by="ada")
    for number in range(45):
        other = world.file(f"Other {number}", by="ada")
        world.block(issue, other, kind="blocks" if number % 3 else "related")
        world.label(issue, f"label-{number % 25}", by="ada")
    made = len(world.calls)

    state = tracker.read(issue)

    assert (len(state.blockers), len(state.labels), len(state.acts)) == (30, 25, 25)
    assert len(world.calls) == made + 3


def test_an_issue_in_a_team_that_we_lost_is_not_gone(world, tracker, source):
    hidden, purged = (row(source, world.file(title, by="ada")).external_id for title in "ab")
    del world.issues[purged]

    assert tracker.read(purged) is None

    world.hidden_teams.add(world.team)
    with pytest.raises(Unavailable, match="no longer see the team Engineering"):
        tracker.read(hidden)


def test_with_no_mapping_the_status_goes_by_its_type(world, tracker, source):
    issue = row(source, world.file("Fix it", by="ada"))
    source.statuses = {"done": "A status that was since deleted"}
    way = []

    for phase in ("working", "review", "blocked", "working", "stopped", "done"):
        tracker.set_status(issue, Phase(phase))
        way.append(world.status_of(issue.external_id))

    assert way == ["In Progress", "In Review", "In Review", "In Progress", "Todo", "Done"]


def test_a_webhook_is_good_for_a_minute_and_keeps_its_key(world, service, connection, monkeypatch):
    world.file("Fix it", by="ada")
    headers, body = world.signed(world.webhooks[-1])
    key = service.receive(connection, headers, body).key
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)

    with pytest.raises(BadSignature, match="not within 60 s"):
        service.receive(connection, headers, body)
    assert service.receive(connection, *world.signed(world.webhooks[-1])).key == key
