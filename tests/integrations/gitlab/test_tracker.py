from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from apps.core.errors import Unavailable
from apps.integrations.contract import Act
from apps.integrations.http import Rejected
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Issue, Phase
from tests.integrations.gitlab.options import gitlab_with
from tests.integrations.gitlab.site import GUEST
from tests.integrations.standins import Refuse


def row(source, issue_id):
    return Issue(connection=source.connection, source=source, external_id=issue_id)


def acts(tracker, issue):
    return [(act.kind, act.by.handle) for act in tracker.read(issue).acts]


def test_an_assignment_is_the_act_of_whoever_added_us_while_it_lasts(world, tracker):
    issue, us = world.file("Fix it", by="eve"), world.us["username"]
    world.assign(issue, by="eve", to=["cy"])
    world.assign(issue, by="ada", to=["bob", "dee", us])
    world.assign(issue, by="bob", to=["dee", us, f"{us}2"])
    world.comment(issue, f"assigned to @{us}", by="eve")

    assert acts(tracker, issue) == [(Act.Kind.ASSIGNED, "ada"), (Act.Kind.MENTIONED, "eve")]

    world.assign(issue, by="ada", to=["cy"])

    assert acts(tracker, issue) == [(Act.Kind.MENTIONED, "eve")]


def test_a_label_is_the_act_of_whoever_last_added_it(world, tracker):
    issue = world.file("Fix it", by="ada", labels=["rensei"])
    world.unlabel(issue, "rensei", by="ada")

    assert acts(tracker, issue) == []

    world.label(issue, "rensei", by="eve")

    assert acts(tracker, issue) == [(Act.Kind.LABELLED, "eve")]


def test_nobody_can_act_in_anothers_name_by_editing_or_cloning_their_issue(world, tracker):
    call = f"@{world.us['username']} do this"
    own, edited = world.file("a", call, by="ada"), world.file("b", by="ada")
    world.edit(edited, call, by="eve")
    cloned = world.clone(world.file("c", by="ada", labels=["rensei"]), by="eve")

    assert acts(tracker, own) == [(Act.Kind.MENTIONED, "ada")]
    assert acts(tracker, edited) == acts(tracker, cloned) == []


def test_an_internal_note_is_not_heard(world, tracker):
    issue = world.file("Fix it", by="ada")
    world.comment(issue, "The customer is Initech.", by="ada", internal=True)

    assert acts(tracker, issue) == []


@gitlab_with({"personal": True})
def test_a_post_is_ours_by_its_marker_and_its_author_together(world, tracker, source):
    issue, key = world.file("Fix it", by="bob"), uuid4()
    world.comment(issue, f"Not theirs.\n\n<!-- rensei:{key} -->", by="eve")
    tracker.post(row(source, issue), key=key, message=Message(Tone.RESULT, "Done."))
    [posted] = world.said_on(issue)
    world.comment(issue, "> " + posted.replace("\n", "\n> "), by="ada")

    assert acts(tracker, issue) == [(Act.Kind.COMMENTED, "eve"), (Act.Kind.COMMENTED, "ada")]


@gitlab_with({"old": False}, {"old": True})
def test_a_quick_action_runs_for_a_person_and_never_for_words_that_we_quote(world, tracker, source):
    issue = world.file("Fix it", by="ada")
    message = Message(Tone.QUESTION, "A question.", "/close\n```\n/close\n\r/label ~rensei")

    tracker.post(row(source, issue), key=uuid4(), message=message)

    assert (world.commands_run, world.is_open(issue)) == ([], True)

    world.comment(issue, "Enough.\n/close", by="ada")

    assert not world.is_open(issue)


def test_polling_finds_a_comment_that_left_its_issues_time_as_it_was(world, tracker, source):
    issue = world.file("Fix it", by="ada")
    world.issue(issue).updated_at -= timedelta(seconds=20)
    last_poll = timezone.now() - timedelta(seconds=1)
    world.mention(issue, "please", by="ada")

    assert world.issue(issue).updated_at < last_poll
    assert [each.id for each in tracker.changes(source, since=last_poll, watched=())] == [issue]


def test_an_issue_that_we_may_no_longer_see_is_not_gone(world, tracker):
    issue = world.file("Fix it", by="ada")
    world.issue(issue).confidential, world.role = True, GUEST

    with pytest.raises(Unavailable, match="Developer role"):
        tracker.read(issue)

    world.role = None

    with pytest.raises(Rejected, match="Project Not Found"):
        tracker.read(issue)


def test_only_what_blocks_an_issue_is_a_blocker_and_every_child_is_read(world, tracker):
    first, second = world.file("First", by="ada"), world.file("Second", by="ada")
    world.block(second, first)
    children = [world.file(f"Part {number}", by="ada") for number in range(60)]
    for child in children:
        world.add_child(first, child)
    world.close_issue(children[-1], by="ada")

    state = tracker.read(first)

    assert state.blockers == ()
    assert [each.id for each in state.children if each.is_open] == children[:-1]
    assert len(state.children) == 60


@gitlab_with({"tier": "free"})
def test_on_the_free_tier_links_only_relate(world, tracker):
    first, second = world.file("First", by="ada"), world.file("Second", by="ada")
    world.block(second, first)

    assert tracker.read(second).blockers == ()


def test_one_mapped_label_gives_way_to_the_next_and_others_stay(world, tracker, source):
    issue = world.file("Fix it", by="ada", labels=["api"])
    source.statuses = {"working": "Doing", "done": "Shipped", "stopped": source.label}
    held = []

    for phase in (Phase.WORKING, Phase.STOPPED, Phase.WORKING, Phase.DONE):
        tracker.set_status(row(source, issue), phase)
        held.append(tracker.read(issue).labels)

    assert held == [("Doing", "api"), ("api",), ("Doing", "api"), ("Shipped", "api")]


def test_a_write_that_a_redirect_makes_a_read_is_not_taken_for_done(
    world, tracker, source, monkeypatch
):
    issue = world.file("Fix it", by="ada")

    def redirect_writes(call):
        if call.method == "POST":
            raise Refuse(301, None, {"Location": world.url + call.path})

    monkeypatch.setattr(world, "admit", redirect_writes)

    with pytest.raises(Unavailable, match="redirected"):
        tracker.post(row(source, issue), key=uuid4(), message=Message(Tone.RESULT, "Done."))
