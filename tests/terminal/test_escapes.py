from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from apps.runner.protocol import Size
from apps.runner.redaction import Redactor
from apps.runner.terminal.escapes import SEQUENCE, EscapeFilter
from apps.runner.terminal.masking import masked, visible
from apps.runner.terminal.screen import Screen

DRAWING = ["a", "界", " ", "\r\n", "\x1b[31m", "\x1b[38;2;1;2;3m", "\x1b[m", "\x1b[2;3H", "\x1b[K"]
DRAWING += ["\x1b[2S", "\x1b[T", "\x1b[?1049h", "\x1b[?1049l", "\x1b[2;4r", "\x1b[?25l", "\x1bM"]
HOSTILE = ["\x1b]52;c;aGk=\x07", "\x1b]8;;x\x1b\\", "\x1bP$q", "\x9d52;", "\x1b[6n", "\x1b[21t"]
HOSTILE += ["\x1b", "\x1b[", "]", "52;", "\x07", "\x00", "\x1b[?1004;25h", "\x1b[>c", "\x05"]


def cut(text, places):
    places = sorted([0, *places, len(text) + max(places, default=0)])
    return [text[start:end] for start, end in pairwise(places)]


def texts_of(parts):
    return st.lists(st.sampled_from(parts), max_size=30).map("".join)


cuts = st.lists(st.integers(0, 120), max_size=8)


@given(texts_of(DRAWING + HOSTILE), cuts)
def test_however_it_is_cut_only_what_draws_comes_through(text, places):
    passed = "".join(map(EscapeFilter().feed, cut(text, places)))

    assert passed == EscapeFilter().feed(text)
    for sequence in SEQUENCE.findall(passed):
        assert sequence[:2] in ("\x1b[", "\x1bM")
        assert sequence[-1] not in "nct"
        assert "1004" not in sequence


@given(texts_of(DRAWING), cuts)
def test_what_draws_is_never_changed(text, places):
    assert "".join(map(EscapeFilter().feed, cut(text, places))) == text


@given(st.lists(st.sampled_from(["", "\x1b[1m", "\r\n"]), min_size=12, max_size=12), cuts)
def test_a_secret_is_masked_whatever_lies_between_its_letters(between, places):
    text = "<" + "".join(map("".join, zip("very-secret1", between, strict=True))) + ">"
    pieces = list(map(EscapeFilter().feed, cut(text, places)))

    assert visible("".join(masked(pieces, Redactor(["very-secret1"])))) == f"<{'*' * 12}>"


@given(texts_of(DRAWING))
def test_a_screen_drawn_again_is_the_same_screen(text):
    first, second = Screen(Size(80, 5)), Screen(Size(80, 5))
    first.feed(text.replace("界", "é"))

    second.feed(first.drawing())

    assert (second.text, second.cursor) == (first.text, first.cursor)


def test_no_output_breaks_or_swells_the_screen():
    screen = Screen(Size(80, 5))

    for odd in ("\x1b[3K", "\x1b[4J", "\x1b[?6h\x1b[d", "\x1b[1;2A", "e" + "\u0316" * 9000):
        screen.feed(odd)
    screen.feed(" ⚠\ufe0f still here")

    assert screen.text == "e" + "\u0316" * 7 + " ⚠ still here"
