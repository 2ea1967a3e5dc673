"""Hiding secrets in what a program draws, though colours and line ends come between the letters."""

import re
from collections.abc import Sequence
from itertools import count

from apps.runner.redaction import Redactor
from apps.runner.terminal.escapes import SEQUENCE

_UNSEEN = re.compile(rf"{SEQUENCE.pattern}|[\x08-\x0d]")
_UNSEEN_OR_ONE = re.compile(rf"{_UNSEEN.pattern}|(.)")


def visible(text: str) -> str:
    return _UNSEEN.sub("", text)


def masked(pieces: Sequence[str], redactor: Redactor) -> list[str]:
    """With a star for each character of a secret, so that the layout holds."""
    secrets = redactor.pattern.finditer("".join(map(visible, pieces)))
    if not (hidden := {place for secret in secrets for place in range(*secret.span())}):
        return list(pieces)
    places = count()

    def shown(found: re.Match[str]) -> str:
        return "*" if found[1] and next(places) in hidden else found[0]

    return [_UNSEEN_OR_ONE.sub(shown, piece) for piece in pieces]


class LiveMask:
    """Holds nothing back: if it waited at the start of a secret, typing would reveal one."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._before = ""
        self._glimpsed: set[str] = set()

    def __call__(self, text: str) -> str:
        shown = masked([self._before, text], self._redactor)[1]
        seen = self._before + visible(text)
        for secret in self._redactor.pattern.finditer(seen):
            if secret.start() < len(self._before) < secret.end():
                self._glimpsed.add(self._before[secret.start() :])
        self._before = seen[-self._redactor.longest :]
        return shown

    def in_hindsight(self, text: str) -> str:
        """For what is kept: without the start of any secret, shown before its end had come."""
        return masked([text], Redactor(self._glimpsed))[0]
