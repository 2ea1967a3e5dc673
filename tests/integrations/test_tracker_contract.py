"""One suite for every tracker. What a stand-in must let people do is what is used here."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone
from django.utils.datastructures import CaseInsensitiveMapping

from apps.core.errors import Unavailable
from apps.core.signatures import BadSignature
from apps.integrations import readings
from apps.integrations.contract import Act, services
from apps.integrations.http import Broken
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Issue, Phase, Source
from apps.tickets.models import Priority
from tests.integrations.direct import connection_to
from tests.integrations.standins import TRACKERS

HOSTILE = '@all /close\n/merge\n```\n<b>x</b> [a](http://evil.test) " OR 1=1 {code} 日本語'


@pytest.fixture(params=TRACKERS)
def world(request, stand_in):
    return stand_in(request.param)


@pytest.fixture
def connection(team, world):
    with team.inside():
        yield connection_to(world)


@pytest.fixture
def service(world):
    return services[world.service]


@pytest.fixture
def tracker(service, connection):
    return service.tracker(connection)


@pytest.fixture
def source(world, connection):
    return Source.objects.create(connection=connection, key=world.team, name="Team")


def row(source, issue_id):
    return Issue(connection=source.connection, source=source, external_id=issue_id)


def acts_on(tracker, issue):
    return sorted((act.kind, act.by.id) for act in tracker.read(issue).acts)


def changed(tracker, source, *, since=None, watched=()):
    return {each.id: each for each in tracker.changes(source, since=since, watched=watched)}


def a_moment_ago():
    return timezone.now() - timedelta(minutes=2)


def test_a_credential_is_inspected_and_lists_its_teams_and_people(world, service, connection):
    ada = world.person("ada")

    assert service.inspect(connection).account.id == world.account_id
    assert world.team in [place.key for place in service.places(connection)]
    assert service.find_account(connection, world.handle_of("ada")).id == ada
    assert service.find_account(connection, "nobody") is None


def test_an_issue_is_read_whole(world, tracker):
    body = "It **breaks** on `None`.\n\n日本語"
    issue = world.file("Fix 日本語", body, by="ada", labels=["api"], priority=Priority.HIGH)
    blocker, child = world.file("First", by="ada"), world.file("Part", by="ada")
    world.block(issue, blocker)
    world.add_child(issue, child)

    state = tracker.read(issue)

    assert (state.id, state.title, state.body.strip()) == (issue, "Fix 日本語", body)
    assert state.is_open
    assert world.team in state.places
    assert "api" in state.labels
    assert state.priority == Priority.HIGH
    assert [(each.id, each.is_open) for each in state.blockers] == [(blocker, True)]
    assert [each.title for each in state.children] == ["Part"]

    world.close_issue(blocker, by="ada")

    assert not any(each.is_open for each in tracker.read(issue).blockers)
    assert not tracker.read(blocker).is_open


def test_a_deleted_issue_is_gone(world, tracker):
    issue = world.file("Oops", by="ada")
    world.delete_issue(issue)

    assert tracker.read(issue) is None


def test_each_act_names_who_did_it_and_keeps_its_id(world, tracker):
    issue = world.file("Fix it", by="eve")
    world.assign(issue, by="ada")
    world.label(issue, "rensei", by="bob")
    world.comment(issue, "Mind the cache.", by="cy")
    world.mention(issue, "please look", by="dee")

    acts = {act.kind: act for act in tracker.read(issue).acts}

    assert acts_on(tracker, issue) == [
        (Act.Kind.ASSIGNED, world.person("ada")),
        (Act.Kind.COMMENTED, world.person("cy")),
        (Act.Kind.LABELLED, world.person("bob")),
        (Act.Kind.MENTIONED, world.person("dee")),
    ]
    assert acts[Act.Kind.LABELLED].text == "rensei"
    assert acts[Act.Kind.COMMENTED].text.strip() == "Mind the cache."
    assert "please look" in acts[Act.Kind.MENTIONED].text
    assert {act.id for act in tracker.read(issue).acts} == {act.id for act in acts.values()}


def test_a_label_given_at_filing_is_its_authors_act(world, tracker):
    issue = world.file("Fix it", by="ada", labels=["rensei"])

    assert acts_on(tracker, issue) == [(Act.Kind.LABELLED, world.person("ada"))]


def test_a_long_discussion_is_read_across_pages(world, tracker):
    issue = world.file("Fix it", by="ada")
    for number in range(120):
        world.comment(issue, f"Note {number}", by="ada")

    assert len({act.id for act in tracker.read(issue).acts}) == 120


def test_a_post_whose_reply_was_lost_appears_once_and_is_no_act(world, tracker, source):
    issue, key = world.file("Fix it", by="ada"), uuid4()
    message = Message(Tone.QUESTION, "A question.", HOSTILE, (("Run", "http://127.0.0.1/runs/1/"),))
    world.fail(world.is_write, after_acting=True)

    with pytest.raises(Unavailable):
        tracker.post(row(source, issue), key=key, message=message)
    tracker.post(row(source, issue), key=key, message=message)
    tracker.post(row(source, issue), key=uuid4(), message=Message(Tone.RESULT, "Done."))

    question, result = world.said_on(issue)
    assert all(part in question for part in ("A question.", "日本語", "http://127.0.0.1/runs/1/"))
    assert "Done." in result
    assert tracker.read(issue).acts == ()
    assert world.is_open(issue)


def test_the_status_follows_the_mapping_and_done_closes(world, tracker, source):
    issue = world.file("Fix it", by="ada")
    source.statuses = {"review": world.a_status}

    for phase in (Phase.WORKING, Phase.BLOCKED, Phase.REVIEW, Phase.REVIEW):
        tracker.set_status(row(source, issue), phase)

    assert (world.status_of(issue), world.is_open(issue)) == (world.a_status, True)
    assert world.a_status in (tracker.statuses(source) or [world.a_status])

    for phase in (Phase.DONE, Phase.DONE, Phase.STOPPED, Phase.WORKING):
        tracker.set_status(row(source, issue), phase)
        assert not world.is_open(issue)
    assert world.times_closed(issue) == 1


def test_polling_finds_what_concerns_us_and_nothing_else(world, tracker, source):
    labelled, assigned, mentioned, watched, other = (world.file(t, by="ada") for t in "abcde")
    world.label(labelled, "rensei", by="ada")
    world.assign(assigned, by="ada")

    assert changed(tracker, source).keys() == {labelled, assigned}

    world.mention(mentioned, "please", by="ada")
    world.comment(other, "Not for the agents.", by="ada")
    world.close_issue(watched, by="ada")
    found = changed(tracker, source, since=a_moment_ago(), watched=[watched])

    assert found.keys() == {labelled, assigned, mentioned, watched}
    assert changed(tracker, source, since=timezone.now() + timedelta(hours=1)) == {}

    world.comment(labelled, "One more thing.", by="ada")
    again = changed(tracker, source, since=a_moment_ago(), watched=[watched, labelled])

    assert again[labelled].version != found[labelled].version
    assert again[assigned].version == found[assigned].version


def test_a_label_is_text_in_a_query(world, tracker, source):
    source.label = 'x" OR labels = "y\\'
    wanted = world.file("a", by="ada", labels=[source.label])
    world.file("b", by="ada", labels=["y"])

    assert changed(tracker, source).keys() == {wanted}


def test_a_page_that_fails_fails_the_whole_poll(world, tracker, source):
    issues = {world.file(f"Issue {n}", by="ada", labels=["rensei"]) for n in range(120)}
    world.fail(world.is_second_page)

    with pytest.raises(Unavailable):
        changed(tracker, source)

    assert changed(tracker, source).keys() == issues


def test_a_rate_limit_pauses_every_caller(world, service, connection, tracker):
    issue = world.file("Fix it", by="ada")
    world.limit_rate(600)

    with pytest.raises(Unavailable, match="rate limit"):
        tracker.read(issue)
    made = len(world.calls)
    with pytest.raises(Unavailable, match="rate limit"):
        service.tracker(type(connection).objects.get(id=connection.id)).read(issue)

    assert len(world.calls) == made
    connection.refresh_from_db()
    assert 500 < (connection.paused_until - timezone.now()).total_seconds() < 700


def test_a_revoked_credential_breaks_the_connection_and_names_the_fix(world, connection, tracker):
    issue = world.file("Fix it", by="ada")
    world.revoked = True

    with pytest.raises(Broken, match=f"rensei connect {world.service}"):
        tracker.read(issue)

    connection.refresh_from_db()
    assert "rensei connect" in connection.problem


def test_a_webhook_is_verified_and_names_its_issue(world, service, connection):
    issue = world.file("Fix it", by="ada")
    world.assign(issue, by="ada")
    world.comment(issue, "Mind the cache.", by="ada")

    def received(webhook):
        headers, body = world.signed(webhook)
        return service.receive(connection, CaseInsensitiveMapping(headers), body)

    hooks = [received(each) for each in world.webhooks]
    found = [readings.read(world.service, hook.event, hook.payload) for hook in hooks]
    starts = [each for each in found if each.trigger == "ticket.assigned"]

    assert len({hook.key for hook in hooks}) == len(hooks)
    assert received(world.webhooks[-1]).key == hooks[-1].key
    assert [(s.id, s.may_start) for s in starts[-1].subjects] == [(issue, True)]
    assert (found[-1].trigger, found[-1].subjects[0].id) == ("ticket.commented", issue)
    assert readings.read(world.service, "", hooks[-1].payload) == found[-1]


def test_a_webhook_with_a_wrong_signature_or_none_is_refused(world, service, connection):
    world.assign(world.file("Fix it", by="ada"), by="ada")
    _, body = world.signed(world.webhooks[-1])
    world.credentials = world.credentials | {"webhook_secret": "another-secret"}
    forged, forged_body = world.signed(world.webhooks[-1])

    for headers, content in ((forged, forged_body), ({}, body)):
        with pytest.raises(BadSignature):
            service.receive(connection, CaseInsensitiveMapping(headers), content)
