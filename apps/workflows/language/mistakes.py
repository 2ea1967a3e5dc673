"""What is wrong with a file, where, and what was probably meant."""

import difflib
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from apps.core.errors import Invalid

MAX_REPORTED = 100
_MOST_LISTED = 12


@dataclass(frozen=True, order=True)
class Mistake:
    line: int
    column: int
    code: str
    message: str
    suggestion: str


class BadFile(Invalid):
    """All the mistakes in one YAML file, in the order of their lines."""

    def __init__(self, mistakes: Iterable[Mistake], *, noun: str) -> None:
        self.mistakes = sorted(set(mistakes))[:MAX_REPORTED]
        lines = (
            f"Line {each.line} of the {noun}, column {each.column}: "
            f"{each.message} {each.suggestion}"
            for each in self.mistakes
        )
        super().__init__(f"bad_{noun}", "\n".join(lines))

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"mistakes": [asdict(each) for each in self.mistakes]}


def closest(word: str, known: Iterable[str]) -> str | None:
    """The one that `word` is probably a slip for. Case and punctuation do not count."""
    plain = {_plain(name): name for name in known}
    matches = difflib.get_close_matches(_plain(word[:100]), plain, n=1, cutoff=0.7)
    return plain[matches[0]] if matches else None


def _plain(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "")


def suggest(word: str, known: Iterable[str], *, otherwise: str = "Remove it.") -> str:
    names = list(known)
    if match := closest(word, names):
        return f"Did you mean `{match}`?"
    more = ", …" if len(names) > _MOST_LISTED else "."
    return f"Use one of: {', '.join(names[:_MOST_LISTED])}{more}" if names else otherwise
