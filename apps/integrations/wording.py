"""Telling a person who named something that is not there what they could have named."""

from collections.abc import Iterable

from apps.core.errors import Problem
from apps.core.text import one_line

_MOST_LISTED = 10


class Missing(Problem):
    """`NotFound` for an org's admin, from whom nothing in the org is hidden."""

    status = 404

    def __init__(self, message: str) -> None:
        super().__init__("not_found", message)


def listed(things: Iterable[object]) -> str:
    names = sorted({one_line(str(each), 80) for each in things})
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more
