from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from apps.runner.redaction import MARK, RedactingStream, Redactor

secrets = st.text("abcXYZ019-_.*([\\", min_size=8, max_size=120)
noise = st.text("qrs \n\r\té", max_size=200)


def streamed(redactor, text, cuts):
    stream = RedactingStream(redactor)
    ends = [0, *sorted(cuts), len(text)]
    return "".join(stream.feed(text[start:end]) for start, end in pairwise(ends)) + stream.close()


@given(secrets, noise, noise, st.data())
def test_a_secret_is_struck_however_the_writes_are_cut(secret, before, after, data):
    text = f"{before}{secret}{after}{secret}"
    cuts = data.draw(st.lists(st.integers(0, len(text)), max_size=20))

    assert streamed(Redactor([secret]), text, cuts) == f"{before}{MARK}{after}{MARK}"


def test_a_secret_of_several_lines_is_struck_with_other_line_ends():
    key = "-----BEGIN KEY-----\nMIIEvQIBADANBg\n-----END KEY-----\n"

    assert Redactor([key])(key.replace("\n", "\r\n")) == f"{MARK}\r\n" * 3


def test_a_dummy_key_strikes_no_ordinary_word():
    assert Redactor(["none"])("none of it") == "none of it"
