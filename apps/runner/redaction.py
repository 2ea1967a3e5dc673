"""Strike known secrets from text, including text that arrives in pieces."""

import re
from collections.abc import Iterable

from apps.runner.protocol import AGENT_TOKEN_PREFIX, RUNNER_TOKEN_PREFIX

MARK = "[redacted]"
SHORTEST_SECRET = 8
"""Anything shorter, such as a local server's dummy key, would strike ordinary words."""

_TOKEN_DIGITS = 64
_OWN_TOKENS = rf"rensei_[a-z]{{3,6}}_[0-9a-f]{{{_TOKEN_DIGITS}}}"
_LONGEST_TOKEN = max(len(AGENT_TOKEN_PREFIX), len(RUNNER_TOKEN_PREFIX)) + _TOKEN_DIGITS


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        # A secret of several lines is often printed a line at a time, or with other line ends.
        parts = {part.strip() for secret in secrets for part in (secret, *secret.splitlines())}
        known = sorted((p for p in parts if len(p) >= SHORTEST_SECRET), key=len, reverse=True)
        self.pattern = re.compile("|".join([*map(re.escape, known), _OWN_TOKENS]))
        self.longest = max([_LONGEST_TOKEN, *map(len, known)])

    def __call__(self, text: str) -> str:
        return self.pattern.sub(MARK, text)


class RedactingStream:
    """Holds back just enough of the end that a secret split over two writes is still caught."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self.held = ""

    def feed(self, text: str) -> str:
        pending = self.held + text
        # Any secret that ends later has each of its lines struck alone, so a line end is safe.
        settled = max(pending.rfind("\n") + 1, len(pending) - self._redactor.longest, 0)
        for match in self._redactor.pattern.finditer(pending):
            if match.start() < settled < match.end():
                settled = match.start()
        self.held = pending[settled:]
        return self._redactor(pending[:settled])

    def close(self) -> str:
        held, self.held = self.held, ""
        return self._redactor(held)
