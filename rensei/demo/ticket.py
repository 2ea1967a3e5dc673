"""The script of one ticket, whose first fix is wrong."""

from rensei.demo.turns import (
    AFTER_A_REQUEST,
    Turn,
    call,
    edit,
    finish,
    plan,
    run_the_tests,
    verify_and_finish,
)

_FIRST_TEST = "    def test_full_pages"
_NEW_TEST = "    def test_partial_page(self):\n        self.assertEqual(page_count(25, 10), 3)\n\n"

_PLAN = [
    call("I will find where pages are counted.", "search", pattern="page_count"),
    call("", "read", path="paging.py"),
    finish("`page_count` in `paging.py` rounds down. Count the partial page, and test 25 by 10."),
]
_FIRST_TRY = [
    call("", "read", path="paging.py"),
    plan(
        "A fix, and a test of it.",
        ("Count the partial page.", "paging.py", "paging.py"),
        ("Test 25 results at 10 to a page.", "test_paging.py", "test_paging.py"),
    ),
    edit("One more page should do.", "paging.py", "total // per_page", "total // per_page + 1"),
    edit("", "test_paging.py", _FIRST_TEST, _NEW_TEST + _FIRST_TEST),
    *verify_and_finish(
        "Added a page for the remainder, with a test.",
        says="I will run just the new test.",
        only="partial",
    ),
]
_REPAIR = [
    call("", "read", path="test_paging.py"),
    plan(
        "The fix broke a test that I did not run.",
        ("See why full pages are now miscounted.", "test_paging.py", ""),
        ("Round up.", "paging.py", "paging.py"),
    ),
    edit(
        "20 results now make 3 pages. It has to round up, not add one.",
        "paging.py",
        "total // per_page + 1",
        "(total + per_page - 1) // per_page",
    ),
    *verify_and_finish(
        "`page_count` rounds up, so a partial last page counts. A new test covers 25 by 10."
    ),
]
_REVIEW = [
    call("", "read", path="paging.py"),
    run_the_tests(),
    finish("It rounds up. Full and partial last pages are both tested, and the tests pass."),
]


def script_for(prompt: str, tools: set[str]) -> list[Turn]:
    if "edit_file" not in tools:
        return _REVIEW if "# The change" in prompt else _PLAN
    if "requested changes" in prompt:
        return AFTER_A_REQUEST
    return _REPAIR if "# Why the work came back" in prompt else _FIRST_TRY
