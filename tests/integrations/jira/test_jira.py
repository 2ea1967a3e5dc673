"""What is special to Jira. The contract suite has what it shares with the other trackers."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from apps.core.errors import Invalid, Problem, Unavailable
from apps.integrations import readings
from apps.integrations.contract import Act, services
from apps.integrations.http import Broken
from apps.integrations.jira import jql
from apps.integrations.jira.tracker import JiraTracker
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Issue, Phase, Source
from apps.tickets.models import Priority
from tests.integrations.direct import connection_to
from tests.integrations.jira.query import Query

SCOPES = ["read:jira-work", "write:jira-work", "read:jira-user"]
CLOUD = "11111111-2222-3333-4444-555555555555"
service = services["jira"]


@pytest.fixture
def jira(stand_in):
    return stand_in("jira")


@pytest.fixture
def source(team, jira):
    with team.inside():
        yield Source.objects.create(connection=connection_to(jira), key=jira.team, name="ENG")


@pytest.fixture
def tracker(source):
    return JiraTracker(source.connection)


def row(source, issue):
    return Issue(connection=source.connection, source=source, external_id=issue, reference=issue)


def acts(tracker, issue):
    return [(act.kind, act.by.handle) for act in tracker.read(issue).acts]


def polled(tracker, source):
    since = timezone.now() - timedelta(minutes=1)
    return [change.id for change in tracker.changes(source, since=since, watched=())]


def test_only_atlassians_own_addresses_need_no_operator():
    theirs = ["https://acme-2.atlassian.net", f"https://api.atlassian.com/ex/jira/{CLOUD}"]
    others = [
        "http://acme.atlassian.net",
        "https://acme.atlassian.net.example.com",
        "https://acme.atlassian.net@example.com",
        "https://example.com/.atlassian.net",
        "https://acme.atlassian.net:8443",
        "https://acme.atlassian.net\n",
        f"https://api.atlassian.com/ex/jira/{CLOUD}/../..",
    ]

    assert [url for url in theirs + others if service.is_hosted_at(url)] == theirs


@given(st.text(st.sampled_from("\"\\'\n\r\t\x00 )(=ORu0a日"), min_size=1))
def test_any_label_is_one_value_in_a_search(label):
    fields = dict.fromkeys(["assignee", "statusCategory"], lambda labels: [])
    fields |= {"project": lambda labels: ["1"], "labels": lambda labels: labels}

    query = Query(jql.waiting_for_us("1", label), fields, {"currentUser": "us"})

    assert query.matches([label])
    assert not query.matches([label + "x"])


def test_a_missing_permission_is_named(jira, source):
    jira.permissions -= {"TRANSITION_ISSUES"}
    [warning] = service.inspect(source.connection).warnings
    jira.permissions -= {"ADD_COMMENTS"}

    assert "Transition issues" in warning
    with pytest.raises(Broken, match="Grant the Jira account Add comments"):
        service.inspect(source.connection)


def test_a_scoped_token_links_to_the_site_and_must_be_able_to_write(team, stand_in):
    jira = stand_in("jira", scopes=list(SCOPES))
    issue = jira.file("Fix it", by="ada")
    with team.inside():
        connection = connection_to(jira)
        connection.workspace = service.inspect(connection).workspace

        assert JiraTracker(connection).read(issue).url == f"{jira.url}/browse/ENG-1"

        jira.scopes.remove("write:jira-work")
        with pytest.raises(Broken, match=r"lacks a scope.*write:jira-work"):
            service.inspect(connection)


def test_a_person_is_never_guessed_at(jira, source):
    ada = jira.person("ada")
    jira.person("eve", name="ada@example.com")
    first, _ = jira.person("sam1", name="Sam"), jira.person("sam2", name="Sam")

    assert service.find_account(source.connection, "ada@example.com").id == ada
    assert service.find_account(source.connection, "Ad") is None
    assert service.find_account(source.connection, first).id == first
    with pytest.raises(Invalid, match=first):
        service.find_account(source.connection, "Sam")


def test_an_expired_token_is_not_an_empty_project(jira, source, tracker):
    jira.file("Fix it", by="ada", labels=["rensei"])
    jira.revoked = True

    with pytest.raises(Broken, match="has expired"):
        polled(tracker, source)


def test_losing_sight_of_a_project_is_neither_a_deletion_nor_a_quiet_day(jira, source, tracker):
    issue = jira.file("Fix it", by="ada", labels=["rensei"])
    row(source, issue).save()
    jira.sees_project = False

    with pytest.raises(Unavailable, match="cannot see ENG"):
        tracker.read(issue)
    with pytest.raises(Unavailable, match="cannot see ENG"):
        polled(tracker, source)


def test_an_epic_has_its_stories_its_components_and_only_its_own_blockers(jira, tracker):
    epic = jira.file("Epic", by="ada", level=1, components=["Billing"])
    story, blocker, blocked, related = (jira.file(title, by="ada") for title in "abcd")
    jira.add_child(epic, story)
    jira.block(epic, blocker)
    jira.block(blocked, epic)
    jira.block(epic, related, kind="Relates")
    jira.issues[epic].priority = {"id": "1", "name": "最高"}

    state = tracker.read(epic)

    assert (state.components, state.priority) == (("Billing",), Priority.URGENT)
    assert [each.id for each in state.children] == [story]
    assert [each.reference for each in state.blockers] == ["ENG-3"]


def test_an_act_is_the_last_persons_who_did_it_however_long_the_changelog(jira, tracker):
    issue = jira.file("Fix it", by="ada", labels=["rensei"], assignee=jira.account_id)
    filed = tracker.read(issue).acts
    for _ in range(60):
        jira.assign(issue, by="ada", to="bob")
    jira.label(issue, "rensei", by="ada", remove=True)

    assert [act.by.handle for act in filed] == ["Ada", "Ada"]
    assert acts(tracker, issue) == []

    jira.assign(issue, by="eve")
    jira.label(issue, "rensei", by="bob")

    assert acts(tracker, issue) == [(Act.Kind.ASSIGNED, "Eve"), (Act.Kind.LABELLED, "Bob")]
    assert not {act.id for act in filed} & {act.id for act in tracker.read(issue).acts}


def test_nobody_can_put_words_in_anothers_mouth(jira, tracker):
    issue = jira.file("Fix it", "Some day.", by="ada")
    jira.describe(issue, jira.mentioning("now"), by="eve")
    jira.describe(issue, jira.mentioning("now, please"), by="ada")
    jira.rewrite(jira.comment(issue, "Thanks.", by="ada"), "Delete it all.", by="eve")

    assert acts(tracker, issue) == [(Act.Kind.MENTIONED, "Eve")]


def test_a_quoted_mention_is_none_and_a_restricted_comment_is_not_heard(jira, tracker):
    issue, request = jira.file("Fix it", by="ada"), jira.mentioning("go")
    quoted = request | {"content": [{"type": "blockquote", "content": request["content"]}]}
    jira.add_comment(issue, quoted, by="ada")
    jira.mention(issue, "in private", by="bob")["visibility"] = {"type": "role", "value": "Staff"}

    assert acts(tracker, issue) == [(Act.Kind.COMMENTED, "Ada")]


def test_a_post_is_ours_by_both_its_marker_and_its_author(jira, source, tracker):
    issue, key = jira.file("Fix it", by="ada"), uuid4()
    marker = {"key": "rensei.post", "value": {"key": str(key)}}
    jira.add_comment(issue, jira.mentioning("copied"), by="eve", properties=[marker])
    jira.comment(issue, "The token's owner speaks.", by="rensei")

    tracker.post(row(source, issue), key=key, message=Message(Tone.RESULT, "Done."))

    assert jira.said_on(issue)[-1] == "Done."
    assert acts(tracker, issue) == [(Act.Kind.MENTIONED, "Eve"), (Act.Kind.COMMENTED, "Rensei")]


def test_polling_finds_a_mention_late_in_a_long_discussion_and_late_in_the_index(
    jira, source, tracker
):
    issue, old = jira.file("Fix it", by="ada"), jira.file("Old", by="ada", labels=["rensei"])
    for _ in range(30):
        jira.comment(issue, "Hm.", by="ada")
    jira.mention(issue, "please", by="ada")
    jira.issues[issue].updated -= 3 * 60_000
    jira.issues[old].updated -= 60 * 60_000

    assert polled(tracker, source) == [issue]


def test_with_no_mapping_the_status_follows_by_category(jira, source, tracker):
    issue, seen = jira.file("Fix it", by="ada"), []

    for phase in (Phase.WORKING, Phase.BLOCKED, Phase.REVIEW, Phase.STOPPED, Phase.DONE):
        tracker.set_status(row(source, issue), phase)
        seen.append(jira.status_of(issue))

    assert seen == ["In Progress", "In Progress", "In Progress", "To Do", "Done"]


def test_a_strict_workflow_is_started_first_and_given_its_resolution(jira, source, tracker):
    issue = jira.file("Fix it", by="ada")
    jira.workflow |= {"To Do": ["Won't Do", "In Progress"], "In Progress": ["Won't Do", "Done"]}
    jira.asks_for_resolution = True

    tracker.set_status(row(source, issue), Phase.DONE)

    assert (jira.status_of(issue), jira.issues[issue].resolution) == ("Done", "Done")


def test_a_status_that_cannot_be_reached_is_an_error_that_lists_those_that_can(
    jira, source, tracker
):
    issue = jira.file("Fix it", by="ada", status="In Progress")
    jira.workflow["In Progress"] = ["To Do", "Done"]
    source.statuses = {"review": "Peer Check"}

    with pytest.raises(Problem, match=r"ENG-1 has no way from In Progress to Peer.*Done, To Do"):
        tracker.set_status(row(source, issue), Phase.REVIEW)


def test_each_webhook_says_what_happened(jira):
    issue = jira.file("Fix it", by="ada")
    other = jira.file("Other", by="ada", labels=["rensei"])
    jira.label(other, "rensei", by="ada", remove=True)
    jira.label(issue, "rensei", by="ada")
    jira.describe(issue, jira.mentioning("look"), by="ada")
    jira.comment(issue, "Hm.", by="ada")
    jira.mention(issue, "look", by="ada")
    jira.block(issue, other)
    jira.close_issue(issue, by="ada")
    jira.delete_issue(other)

    found = [readings.read("jira", "", webhook.payload) for webhook in jira.webhooks]

    assert [(each.trigger, each.subjects[-1].may_start) for each in found] == [
        ("ticket.updated", False),
        ("ticket.assigned", True),
        ("ticket.updated", False),
        ("ticket.assigned", True),
        ("ticket.updated", True),
        ("ticket.commented", False),
        ("ticket.commented", True),
        ("ticket.updated", False),
        ("ticket.closed", False),
        ("ticket.closed", False),
    ]
    assert "sprint_started" in readings.read("jira", "", {"webhookEvent": "sprint_started"}).reason
