"""What is special to Asana. The contract suite has what it shares with the other trackers."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from apps.core.errors import Problem
from apps.integrations import readings
from apps.integrations.asana.acts import marker_for
from apps.integrations.asana.tracker import AsanaTracker
from apps.integrations.contract import Act
from apps.integrations.http import Rejected
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Issue, Phase, Source
from tests.integrations.direct import connection_to


@pytest.fixture
def asana(stand_in):
    return stand_in("asana")


@pytest.fixture
def source(team, asana):
    with team.inside():
        yield Source.objects.create(connection=connection_to(asana), key=asana.team, name="Eng")


@pytest.fixture
def tracker(source):
    return AsanaTracker(source.connection)


def row(source, task):
    return Issue(connection=source.connection, source=source, external_id=task)


def acts(tracker, task):
    return [(act.kind, act.by.id) for act in tracker.read(task).acts]


def polled(tracker, source, watched=(), since=None):
    since = since or timezone.now() - timedelta(minutes=1)
    return [change.id for change in tracker.changes(source, since=since, watched=watched)]


def test_a_task_that_was_made_private_is_not_gone(asana, tracker):
    task = asana.file("Fix it", by="ada")
    asana.private.add(task)

    with pytest.raises(Rejected, match="do not have access"):
        tracker.read(task)


def test_a_subtask_is_found_in_its_parents_project_and_stays_out_of_its_sections(
    asana, source, tracker
):
    parent = asana.file("Part", by="ada", parent=asana.file("Whole", by="ada"))
    elsewhere = asana.file("Other", by="ada", project=asana.add_project("Sales"))
    hidden = asana.file("Secret", by="ada")
    asana.private.add(hidden)
    ours, *others = (asana.file("Step", by="ada", parent=p) for p in (parent, elsewhere, hidden))
    for subtask in (ours, *others):
        asana.assign(subtask, by="ada")

    assert polled(tracker, source) == [ours]
    assert tracker.read(ours).places == (asana.team,)

    tracker.set_status(row(source, ours), Phase.DONE)

    assert (asana.is_open(ours), asana.things[ours]["memberships"]) == (False, [])


def test_a_poll_reads_no_stories_of_tasks_that_we_do_not_follow(asana, source, tracker):
    for number in range(30):
        asana.comment(asana.file(f"Task {number}", by="ada"), "Hm.", by="ada")
    named = asana.file("Fix it", asana.mentioning("please"), by="ada")

    assert polled(tracker, source) == [named]
    assert not [call for call in asana.calls if call.path.endswith("/stories")]


def test_nobody_can_act_in_the_creators_name(asana, tracker):
    own = asana.file("Mine", asana.mentioning("please"), by="ada")
    task = asana.file("Fix it", "Some day.", by="ada")
    asana.describe(task, asana.mentioning("now"), by="eve")
    for story in (asana.assign(task, by="eve"), asana.label(task, "rensei", by="eve")):
        del asana.things[story["gid"]]

    assert acts(tracker, own) == [(Act.Kind.MENTIONED, asana.person("ada"))]
    assert acts(tracker, task) == []


def test_an_assignment_counts_only_while_the_task_is_ours(asana, tracker):
    task = asana.file("Fix it", by="ada")
    asana.assign(task, by="ada")
    asana.assign(task, by="ada", to="bob")

    assert acts(tracker, task) == []

    asana.assign(task, by="eve")

    assert acts(tracker, task) == [(Act.Kind.ASSIGNED, asana.person("eve"))]


def test_a_post_is_ours_by_both_its_marker_and_its_author(asana, source, tracker):
    task, key = asana.file("Fix it", by="ada"), uuid4()
    asana.comment(task, f"Copied `{marker_for(key)}`", by="eve")
    asana.comment(task, "The token's owner speaks.", by="rensei")

    tracker.post(row(source, task), key=key, message=Message(Tone.RESULT, "Done."))

    assert len(asana.said_on(task)) == 1
    assert [by for _, by in acts(tracker, task)] == [asana.person("eve"), asana.account_id]


def test_with_no_mapping_a_task_goes_to_the_usual_sections_that_exist(asana, source, tracker):
    task, seen = asana.file("Fix it", by="ada"), []

    for phase in (Phase.WORKING, Phase.REVIEW, Phase.STOPPED, Phase.DONE):
        tracker.set_status(row(source, task), phase)
        seen.append(asana.status_of(task))

    assert seen == ["In progress", "In progress", "To do", "Done"]


def test_a_section_that_was_renamed_is_an_error_and_the_task_still_completes(
    asana, source, tracker
):
    task = asana.file("Fix it", by="ada")
    source.statuses = {"done": "Shipped"}

    with pytest.raises(Problem, match=r"no section named Shipped\. Map done to one of: To do"):
        tracker.set_status(row(source, task), Phase.DONE)

    assert not asana.is_open(task)


def test_a_batch_names_each_task_once_and_is_known_by_what_matters_most(asana):
    closed, tagged, deleted = (asana.file(title, by="ada") for title in "abc")
    asana.webhooks.clear()
    asana.close_issue(closed, by="ada")
    asana.block(tagged, closed)
    asana.label(tagged, "rensei", by="ada")
    asana.delete_issue(deleted)
    events = [event for webhook in asana.webhooks for event in webhook.payload["events"]]
    section = {"action": "added", "resource": {"gid": "1", "resource_type": "section"}}

    batch = readings.read("asana", "", {"events": [section, *events]})

    assert batch.trigger == "ticket.assigned"
    assert batch.reason == f"Task {tagged} was tagged, and 2 more changed."
    assert [(each.id, each.may_start) for each in batch.subjects] == [
        (closed, False),
        (tagged, True),
        (deleted, False),
    ]
    assert "about a task" in readings.read("asana", "", {"events": [section]}).reason
    assert "heartbeat" in readings.read("asana", "", {"events": []}).reason


def test_a_404_that_is_not_asanas_is_no_deletion(asana, tracker):
    task = asana.file("Fix it", by="ada")
    asana.fail(lambda call: True, status=404)

    with pytest.raises(Rejected):
        tracker.read(task)
