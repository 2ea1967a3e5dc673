from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from apps.integrations.contract import Act
from apps.integrations.github.comments import mentions
from apps.integrations.labels import priority_of
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Issue, Phase
from apps.tickets.models import Priority


def acts_on(ours, issue):
    return [(act.kind, act.by.handle) for act in ours.tracker.read(issue).acts]


def polled(ours, *, backlog=False):
    since = None if backlog else timezone.now() - timedelta(minutes=2)
    return {each.id for each in ours.tracker.changes(ours.source, since=since, watched=())}


@pytest.mark.parametrize(
    ("labels", "priority"),
    [
        (["priority: high"], Priority.HIGH),
        (["P1"], Priority.HIGH),
        (["p0-critical"], Priority.URGENT),
        (["Priority/Medium", "bug"], Priority.MEDIUM),
        (["low-priority"], Priority.LOW),
        (["prio:3", "🔥 urgent"], Priority.URGENT),
        (["high memory use", "p2p", "effort: low", "not urgent", "✨"], Priority.NONE),
    ],
)
def test_labels_give_the_priority(labels, priority):
    assert priority_of(labels) == priority


def test_only_a_persons_own_words_mention_us():
    said = ["@rensei go", "Go, @Rensei.", "- **@rensei[bot]**", "> Who?\n\n@rensei", "请@rensei看"]
    unsaid = ["@rensei-bot", "@rensei/team", "ada@rensei.dev", "`@rensei`", "> @rensei go"]

    assert [text for text in said + unsaid if mentions(text, "rensei[bot]")] == said


@given(st.lists(st.sampled_from(["@rensei", "`", "```", "~~~", "\n", "\r", " ", "-->", "x" * 95])))
def test_nothing_that_we_quote_mentions_anyone(parts):
    assert not mentions(Message(Tone.RESULT, "Done.", "".join(parts)).markdown, "rensei")


def test_an_app_is_summoned_by_label_or_by_name(github):
    world, ours = github(app=True)
    labelled = world.file("a", by="ada", labels=["Rensei"])
    described = world.file("b", "@rensei, please.", by="bob")
    mentioned, quoted = world.file("c", by="ada"), world.file("d", by="ada")
    world.mention(mentioned, "please", by="cy")
    world.comment(quoted, "> @rensei please\n\nDo not.", by="cy")

    assert polled(ours, backlog=True) == {labelled}
    assert polled(ours) == {labelled, described, mentioned}
    assert acts_on(ours, described) == [(Act.Kind.MENTIONED, "bob")]


def test_what_was_taken_back_is_no_act_and_what_is_given_again_is_a_new_one(github):
    world, ours = github()
    issue = world.file("Fix it", by="eve", labels=["rensei"])
    world.assign(issue, by="eve")
    world.assign(issue, by="eve", to="bob")
    first = {act.id for act in ours.tracker.read(issue).acts}
    world.unlabel(issue, "rensei", by="ada")
    world.unassign(issue, by="ada")

    assert acts_on(ours, issue) == []

    world.label(issue, "rensei", by="ada")
    world.assign(issue, by="ada")

    assert acts_on(ours, issue) == [(Act.Kind.LABELLED, "ada"), (Act.Kind.ASSIGNED, "ada")]
    assert first.isdisjoint(act.id for act in ours.tracker.read(issue).acts)


def test_a_post_is_ours_only_by_both_its_marker_and_its_author(github):
    world, ours = github()
    issue, key = world.file("Fix it", by="ada"), uuid4()
    world.comment(issue, f"Nothing to see.\n\n<!-- rensei:{key} -->", by="eve")
    world.comment(issue, "The token is mine, and so is this comment.", by=world.login)

    ours.tracker.post(Issue(external_id=issue), key=key, message=Message(Tone.RESULT, "Done."))

    assert "Done." in world.said_on(issue)[-1]
    assert acts_on(ours, issue) == [(Act.Kind.COMMENTED, "eve"), (Act.Kind.COMMENTED, world.login)]


def test_a_pull_request_is_not_an_issue(github):
    world, ours = github()
    pull = ours.propose()
    world.label(pull.number, "rensei", by="ada")

    assert polled(ours) == polled(ours, backlog=True) == set()
    assert ours.tracker.read(f"acme/app#{pull.number}") is None


def test_a_label_may_hold_a_comma(github):
    world, ours = github()
    ours.source.label = "agents, go"
    wanted = world.file("a", by="ada", labels=["agents, go"])
    world.file("b", by="ada", labels=["agents", " go"])

    assert polled(ours, backlog=True) == {wanted}


def test_a_status_label_replaces_the_last_and_leaves_the_rest(github):
    world, ours = github()
    issue = world.file("Fix it", by="ada", labels=["bug"])
    ours.source.statuses = {"working": "agents/at work?", "review": "in review"}
    ours.source.statuses["blocked"] = "Rensei"  # It would start another run.

    def labels_in(phase):
        ours.tracker.set_status(Issue(source=ours.source, external_id=issue), phase)
        return world.find(issue).labels

    assert labels_in(Phase.WORKING) == ["bug", "agents/at work?"]
    assert labels_in(Phase.REVIEW) == ["bug", "in review"]
    assert labels_in(Phase.BLOCKED) == ["bug"]
    assert labels_in(Phase.DONE) == ["bug"]


def test_an_enterprise_server_without_dependencies_still_has_issues(github):
    world, ours = github(enterprise=True)
    issue = world.file("Fix it", by="ada", labels=["rensei"])

    state = ours.tracker.read(issue)

    assert (state.title, state.blockers, state.children) == ("Fix it", (), ())
    assert [call.status for call in world.calls].count(404) == 2


def test_a_quiet_poll_is_free_and_stops_at_what_is_old(github):
    world, ours = github()
    for number in range(60):
        world.find(world.file(f"Old {number}", by="ada", labels=["rensei"])).updated_at -= 3600
    recent = world.file("New", by="ada", labels=["rensei"])
    assert polled(ours) == {recent}
    used = world.quota_used

    assert polled(ours) == {recent}
    assert world.quota_used == used
    assert not any(map(world.is_second_page, world.calls))


def test_a_comment_that_starts_a_new_page_is_not_hidden_by_an_etag(github):
    world, ours = github()
    issue = world.file("Fix it", by="ada")
    for number in range(100):
        world.comment(issue, f"Note {number}", by="ada")
    assert len(acts_on(ours, issue)) == 100

    world.comment(issue, "One more.", by="bob")

    assert acts_on(ours, issue)[-1] == (Act.Kind.COMMENTED, "bob")
