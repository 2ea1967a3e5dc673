import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from apps.integrations.gitlab.markup import closing_nothing, inert, mentions, plain_title
from apps.integrations.labels import priority_of
from apps.integrations.messages import Message, Tone
from apps.tickets.models import Priority
from tests.integrations.gitlab.records import CLOSES, DRAFT, quick_actions

PARTS = ["/close", "/MERGE", "/approve", "```", "````", "`", "\n", "\n\n", "\r", " ", ">>>", "a"]
hostile = st.lists(st.sampled_from(PARTS)).map("".join)
TITLE_PARTS = ["Draft:", "[draft]", "(DRAFT)", " ", "@all", "@", "x" * 100]


@given(hostile, st.booleans())
@example("x\n```\n/merge", True)
@example("\r/close", False)
def test_no_text_runs_a_quick_action_in_a_fence_or_out_of_one(text, by_pattern):
    for markdown in (text, Message(Tone.RESULT, "Done.", text).markdown):
        kept, commands = quick_actions(inert(markdown), by_pattern=by_pattern)

        assert commands == []
        assert "".join(kept.split()).lstrip("\\") == "".join(markdown.split())


def test_a_fence_alone_would_not_stop_an_older_gitlab():
    fenced = Message(Tone.RESULT, "Done.", "x\n```\n/merge").markdown

    assert quick_actions(fenced, by_pattern=True)[1] == [("merge", "")]


VERBS = ["Closes", "closing", "fix", "Fixed", "resolves", "Implementing", "fixes fixes"]
REFERENCES = ["#1", "issue #1", "issues  acme/app#1", "GL-1", "http://x.test/a/-/issues/1"]


@given(*map(st.sampled_from, (VERBS, [" ", ": ", "   "], REFERENCES)))
def test_no_closing_pattern_survives_and_every_word_does(verb, gap, reference):
    text = f"It will fix the parser, and {verb}{gap}{reference}."
    kept = closing_nothing(text)

    assert CLOSES.search(text)
    assert not CLOSES.search(kept)
    assert kept.split() == text.split()
    assert "fix the parser" in kept


@given(st.lists(st.sampled_from(TITLE_PARTS)).map("".join))
def test_no_title_makes_a_draft_or_a_mention(title):
    plain = plain_title(title)

    assert not DRAFT.match(plain.strip())
    assert not mentions(plain, "all")
    assert len(f"Draft: {plain}") <= 255


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@my_bot_1 please", True),
        ("Over to you, **@My_Bot_1**.", True),
        ("> They said so.\n\n- @my_bot_1, look", True),
        ("@my_bot_12 @my_bot_1.x @my_bot_1-x @my_bot_1/team a@my_bot_1", False),
        ("`@my_bot_1`\n\n```\n@my_bot_1\n```", False),
        ("> @my_bot_1 please\n\nI would not.", False),
        (">>>\n@my_bot_1 please\n>>>\n\nI would not.", False),
    ],
)
def test_a_mention_is_the_whole_handle_in_the_authors_own_words(text, expected):
    assert mentions(text, "my_bot_1") is expected


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["P0"], Priority.URGENT),
        (["priority::1"], Priority.HIGH),
        (["Priority: Medium"], Priority.MEDIUM),
        (["prio/low", "bug"], Priority.LOW),
        (["priority::P3", "priority::critical"], Priority.URGENT),
        (["high", "p10", "priority::someday", "severity::1"], Priority.NONE),
    ],
)
def test_the_most_urgent_priority_label_counts(labels, expected):
    assert priority_of(labels) == expected
