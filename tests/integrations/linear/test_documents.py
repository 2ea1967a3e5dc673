"""What needs no workspace: the queries, the webhooks' readings, mentions and ids."""

from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.integrations import readings
from apps.integrations.linear import queries
from apps.integrations.linear.acts import mentions
from apps.integrations.linear.ids import is_own, own_id
from tests.integrations.linear import graph

DOCUMENTS = [name for name in vars(queries) if name.isupper() and not name.startswith("_")]


@pytest.mark.parametrize("name", DOCUMENTS)
def test_every_document_is_valid_public_and_cheap(name):
    document = getattr(queries, name)

    assert graph.mistakes_in(document) == []
    assert graph.complexity(document) < graph.MAX_COMPLEXITY / 10


def test_the_check_finds_what_linear_would_refuse():
    nested = "{ issues(first: 250) { nodes { comments { nodes { id } } } } }"
    internal = '{ issue(id: "1") { agentSessions { nodes { id } } } }'

    assert "Cannot query field 'nope'" in graph.mistakes_in("{ viewer { nope } }")[0]
    assert "too complex" in graph.mistakes_in(nested)[0]
    assert "internal" in graph.mistakes_in(internal)[0]


def test_complexity_is_counted_as_in_linears_own_example():
    example = '{ user(id: "me") { createdIssues { nodes { id title createdAt } } } }'

    assert graph.complexity(example) == 66


def test_each_webhook_is_read_as_what_happened(world):
    def after(action, *arguments, **keywords):
        action(issue, *arguments, **keywords)
        reading = readings.read("linear", "", world.webhooks[-1].payload)
        assert [(each.id, each.place) for each in reading.subjects] == [(issue, world.team)]
        return reading.trigger, reading.subjects[0].may_start

    issue = world.file("Fix it", by="ada")

    assert after(world.describe, "More.", by="ada") == ("ticket.updated", False)
    assert after(world.describe, "For @rensei.", by="ada") == ("ticket.updated", True)
    assert after(world.label, "rensei", by="ada") == ("ticket.assigned", True)
    assert after(world.comment, "Hm.", by="ada") == ("ticket.commented", False)
    assert after(world.assign, by="ada") == ("ticket.assigned", True)
    assert after(world.reply, "Go on.", by="ada") == ("ticket.commented", True)
    assert after(world.stop, by="ada")[0] == "ticket.stopped"
    assert after(world.unassign, by="ada") == ("ticket.updated", False)
    assert after(world.close_issue, by="ada") == ("ticket.closed", False)
    assert after(world.delete_issue) == ("ticket.closed", False)


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        ({"type": "Cycle", "action": "create", "data": {}}, "Cycle events"),
        ({"type": "Comment", "action": "create", "data": {"projectId": "1"}}, "not on an issue"),
        ({"type": "AgentSessionEvent", "agentSession": {"id": "1"}}, "not on an issue"),
    ],
)
def test_a_webhook_of_no_interest_says_why(payload, reason):
    reading = readings.read("linear", "", payload)

    assert (reading.trigger, reading.subjects) == ("", ())
    assert reason in reading.reason


def test_a_mention_is_the_whole_handle():
    ours = ["@rensei", "Hi @Rensei.", "(@rensei)", "https://linear.app/acme/profiles/rensei, go"]
    others = ["rensei", "@rensei2", "@rensei-bot", "@rensei.old", "me@rensei", "npm.test/@rensei"]
    others += ["> @rensei go\n\nI would not.", "`@rensei`", "```\n@rensei\n```"]

    assert [text for text in ours + others if mentions(text, "rensei")] == ours


@given(st.text(), st.uuids(), st.uuids(version=4))
def test_our_ids_are_uuid4s_that_tell_themselves_from_others(issue, key, theirs):
    ours = own_id(issue, key)

    assert UUID(ours).version == 4
    assert ours != own_id(f"{issue}x", key)
    assert is_own(ours)
    assert not is_own(str(theirs))
