"""Noticing an agent that goes round in circles."""

import re
from collections import Counter

from apps.core.text import digest

WARN_AT, STOP_AT = 3, 6
WARNING = (
    "\n\n[You have made this call {count} times with the same result, and nothing new in between. "
    f"Do something else. At {STOP_AT} times you are stopped.]"
)
_A_TIMING = re.compile(r"\d+\.\d+ ?(ms|s|secs?|seconds)\b")


class Repeats:
    """A call repeats when its arguments and its result do. Any new call starts the count again."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._counts: Counter[str] = Counter()

    def count(self, tool: str, arguments: str, outcome: str) -> int:
        call = digest(ascii([tool, arguments, _A_TIMING.sub("", outcome)]))
        if call not in self._known:
            self._known.add(call)
            self.start_again()
        self._counts[call] += 1
        return self._counts[call]

    def start_again(self) -> None:
        self._counts.clear()
