from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.collab.targets import Target
from apps.core.errors import Invalid

targets = st.sampled_from(
    [".", "src", "src/a.py", "src/ab.py", "b.py", "resource:GET /a", "resource:src"]
    + [f"src/a.py::{name}" for name in ("class:A", "method:A.b", "method:A.c", "function:Ab")]
).map(Target.parse)


@pytest.mark.parametrize(
    ("outer", "inner", "covers"),
    [
        ("a.py::class:A", "a.py::method:A.b", True),
        ("a.py::class:A", "a.py::class:Ab", False),
        ("a.py::class:A", "b.py::method:A.b", False),
        ("a.py::function:x", "a.py::class:x", True),
        ("./src//", "src/deep/a.py::function:f", True),
        ("src", "srcs/a.py", False),
        (".", "名前.py", True),
        (".", "resource:GET /users", False),
        ("resource:GET  /users", "resource: GET /users", True),
    ],
)
def test_a_target_covers_what_lies_within_it(outer, inner, covers):
    assert Target.parse(outer).covers(Target.parse(inner)) == covers


@pytest.mark.parametrize(
    "text", ["", "/etc/passwd", "a/../../b", "resource: ", "a.py::f", "a\0", "x" * 1001]
)
def test_what_names_nothing_is_refused(text):
    with pytest.raises(Invalid):
        Target.parse(text)


@given(targets, targets, targets)
def test_whatever_overlaps_a_part_overlaps_the_whole(whole, part, other):
    assert Target.parse(str(whole)) == whole
    assert whole.overlaps(other) == other.overlaps(whole)
    if whole.covers(part) and part.overlaps(other):
        assert whole.overlaps(other)


@given(st.lists(st.sampled_from(["./", "/", " ", ":", "a", "..", "resource:", "::class:A"])))
def test_whatever_is_accepted_is_read_back_the_same(parts):
    with suppress(Invalid):
        target = Target.parse("".join(parts))
        try:
            assert Target.parse(str(target)) == target
        except Invalid:
            pytest.fail(f"{target} is stored, and cannot be read.")
