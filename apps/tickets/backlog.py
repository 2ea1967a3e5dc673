"""A list of sub-tickets, as an agent wrote it: whether it can be filed, and in which order."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from apps.core.errors import Invalid
from apps.core.text import inert, one_line

MAX_SUB_TICKETS = 20
MAX_TITLE_CHARACTERS = 200
MAX_BODY_CHARACTERS = 6000
_KEY = re.compile(r"[\w.-]{1,60}")


class BadBacklog(Invalid):
    """Whoever wrote the list can correct it. Nothing of it has been filed."""


@dataclass(frozen=True)
class Draft:
    key: str
    title: str
    body: str
    blocked_by: Sequence[str]


def in_order(drafts: Sequence[Draft]) -> list[Draft]:
    """Each after its blockers, with a title that is safe to show."""
    if len(drafts) > MAX_SUB_TICKETS:
        message = f"There are {len(drafts)} sub-tickets, and the limit is {MAX_SUB_TICKETS}."
        raise BadBacklog("too_many_sub_tickets", f"{message} Make fewer and larger ones.")
    if faults := list(_faults_in(drafts)):
        raise BadBacklog(faults[0][0], " ".join(message for _, message in faults[:10]))
    by_key = {each.key: replace(each, title=inert(each.title)) for each in drafts}
    order: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(by_key, ()))
    for draft in drafts:
        order.add(draft.key, *draft.blocked_by)
    try:
        return [by_key[key] for key in order.static_order()]
    except CycleError as error:
        cycle = " blocks ".join(error.args[1])
        message = f"The blockers form a cycle: {cycle}. Remove one of them."
        raise BadBacklog("blocker_cycle", message) from None


def _faults_in(drafts: Sequence[Draft]) -> Iterator[tuple[str, str]]:
    keys = Counter(draft.key for draft in drafts)
    for key, uses in keys.items():
        if not _KEY.fullmatch(key):
            yield "bad_key", f"`{one_line(key, 60)}` is no key. Use one word of 1 to 60 characters."
        elif uses > 1:
            yield "duplicate_key", f"{uses} sub-tickets have the key `{key}`. Give each its own."
    for draft in drafts:
        name = f"`{one_line(draft.key, 60)}`"
        if not (one_line(draft.title) and len(draft.title) <= MAX_TITLE_CHARACTERS):
            yield "bad_title", f"{name} needs a title of 1 to {MAX_TITLE_CHARACTERS} characters."
        if len(draft.body) > MAX_BODY_CHARACTERS:
            yield "long_body", f"Shorten the body of {name} to {MAX_BODY_CHARACTERS:,} characters."
        for key in (key for key in draft.blocked_by if key not in keys):
            message = f"{name} is blocked by `{one_line(key, 60)}`, which is no key of this list."
            yield "unknown_blocker", f"{message} Correct it, or remove it."
