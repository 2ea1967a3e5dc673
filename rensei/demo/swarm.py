"""The script of a swarm: a coordinator, two implementers who confer, and their reviewer."""

import re
from dataclasses import replace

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

TICKET = {
    "title": "Show page links under the search results",
    "body": (
        "People can only reach the first page of a search. Give them links to the others:\n\n"
        "- the first page, the last, and those on either side of the current one\n"
        "- a gap where pages are left out, as in `1 … 4 5 6 … 9`\n\n"
        "The count is wrong too. 25 results at 10 to a page make **3** pages, and we say 2."
    ),
}

_LINKS = '''\
GAP = "…"


def page_links(current, pages):
    """The first page, the last, and those around `current`, with gaps between."""
    wanted = {1, current - 1, current, current + 1, pages}
    links = []
    for page in sorted(page for page in wanted if 1 <= page <= pages):
        if links and page > links[-1] + 1:
            links.append(GAP)
        links.append(page)
    return links
'''
_LINKS_TESTS = """\
import unittest

from links import GAP, page_links


class PageLinksTest(unittest.TestCase):
    def test_gaps_on_both_sides(self):
        self.assertEqual(page_links(5, 9), [1, GAP, 4, 5, 6, GAP, 9])

    def test_no_results(self):
        self.assertEqual(page_links(1, 0), [])
"""
_FIRST_TEST = "    def test_full_pages"
_COUNTING_TESTS = """\
    def test_partial_page(self):
        self.assertEqual(page_count(25, 10), 3)

    def test_no_results(self):
        self.assertEqual(page_count(0, 10), 0)

"""

_QUESTION = "When a search finds nothing, will page_count give 0 or 1? I need to handle either."
_ANSWER = "It gives 0, so show no links at all. I am adding a test that holds it to that."
_COUNTING_DONE = "page_count now rounds up. Tests cover a partial last page and an empty search."
_LINKS_DONE = "Added page_links, which puts a gap wherever pages are left out. Tests pass."
_COUNTING_OK = "Accepted. It rounds up, and the partial-page test would fail without the fix."
_LINKS_OK = "Accepted. No page is listed twice, and a gap appears only where one is left out."
_BOTH_ACCEPTED = "Both branches are accepted. They agree that an empty search has no pages."


def _dispatch(says: str, name: str, goal: str, **more: str) -> Turn:
    return call(says, "dispatch_child", name=name, goal=goal, **more)


def _collect(says: str, name: str, *, cue: str = "") -> Turn:
    return call(says, "get_session_receipt", cue=cue, session_id=name, collect=True)


_COORDINATOR = [
    call("I will see how paging works today.", "read", path="paging.py"),
    plan(
        "",
        ("Have the count fixed and the links added, side by side.", "paging.py", ""),
        ("Merge the reviewed branches.", "", "paging.py links.py test_paging.py test_links.py"),
    ),
    _dispatch(
        "This splits in two: the count and the links. First, someone to review both.",
        "reviewer",
        "Review two branches: one corrects page_count, and the other adds page_links.",
        card="branch-reviewer",
    ),
    _dispatch(
        "The count is a small fix in paging.py.",
        "counting",
        "Make page_count in paging.py count a partial last page, and test it.",
        hand_to="reviewer",
    ),
    _dispatch(
        "The links get a module of their own, so the two can work side by side.",
        "links",
        "Add page_links(current, pages) in links.py, with tests. Page 5 of 9 is 1 … 4 5 6 … 9.",
        hand_to="reviewer",
    ),
    replace(
        _collect("Both branches passed review. I will merge them.", "counting", cue=_BOTH_ACCEPTED),
        meanwhile={
            _COUNTING_DONE: "The count is fixed and its tests are green. It goes to the reviewer.",
            _LINKS_DONE: "The links are done, and on their way to review.",
            _COUNTING_OK: "The reviewer accepts the count. That leaves the links.",
            _LINKS_OK: "The links are accepted too. I will wait for the reviewer's last word.",
        },
    ),
    _collect("", "links"),
    call("", "run", command="git merge --no-edit swarm/counting swarm/links"),
    *verify_and_finish(
        "Search results can now link to their other pages.\n\n"
        "- `page_links(current, pages)` gives the pages to link to, and the gaps between them.\n"
        "- `page_count` rounds up, so a partial last page is counted.\n"
        "- A search with no results has no pages, and so no links.",
        says="No conflicts. Now the tests, on the two together.",
    ),
]
_COUNTING = [
    call("I will start with the function and its tests.", "read", path="paging.py"),
    call("", "read", path="test_paging.py"),
    plan(
        "",
        ("Count the partial page.", "paging.py", "paging.py"),
        ("Test it.", "test_paging.py", "test_paging.py"),
    ),
    edit(
        "Floor division drops the partial page. It has to round up.",
        "paging.py",
        "total // per_page",
        "(total + per_page - 1) // per_page",
    ),
    call(
        "A fair question from links. Rounding up leaves zero as it is.",
        "a2a_complete_task",
        cue=_QUESTION,
        result=_ANSWER,
    ),
    edit("Both cases get a test.", "test_paging.py", _FIRST_TEST, _COUNTING_TESTS + _FIRST_TEST),
    *verify_and_finish(_COUNTING_DONE),
]
_LINKING = [
    call("I will find where the number of pages comes from.", "search", pattern="page_count"),
    plan("", ("Add page_links.", "paging.py", "links.py"), ("Test it.", "", "test_links.py")),
    call(
        "The ticket does not cover an empty search. I will ask rather than guess.",
        "a2a_send_message",
        to="counting",
        text=_QUESTION,
    ),
    call(
        "No pages, no links. That is simple.", "write", cue=_ANSWER, path="links.py", content=_LINKS
    ),
    call(
        "One test for the gaps, one for no results.",
        "write",
        path="test_links.py",
        content=_LINKS_TESTS,
    ),
    *verify_and_finish(_LINKS_DONE),
]
_BRANCH_REVIEWER = [
    _collect("The first branch is here, and its tests are green.", "counting", cue=_COUNTING_DONE),
    call("", "run", command="git diff HEAD swarm/counting"),
    call(
        "It is right for 0, 20 and 25 results.",
        "a2a_complete_task",
        cue=_COUNTING_DONE,
        result=_COUNTING_OK,
    ),
    _collect("Now the links.", "links", cue=_LINKS_DONE),
    call("", "run", command="git diff HEAD swarm/links"),
    call(
        "The set removes repeats at either end, and the range check covers an empty search.",
        "a2a_complete_task",
        cue=_LINKS_DONE,
        result=_LINKS_OK,
    ),
    finish(_BOTH_ACCEPTED),
]
_REVIEW = [
    call("I will read the whole change against the ticket.", "read", path="links.py"),
    run_the_tests(),
    finish("It does what the ticket asks. The partial page and the empty search are both tested."),
]
_BY_NAME = {
    "counting": _COUNTING,
    "links": _LINKING,
    "reviewer": _BRANCH_REVIEWER,
    "plan": _COORDINATOR,
}


def script_for(prompt: str, tools: set[str]) -> list[Turn]:
    name = re.findall(r"Other agents know you as `([\w-]+)", prompt)[-1]
    return _BY_NAME.get(name, AFTER_A_REQUEST if "edit_file" in tools else _REVIEW)
