"""The names of the tests that failed, read from what their runner printed."""

import re

from apps.core.text import one_line, printable

_LONGEST_LINE = 1000
_LINES = {
    "pytest": r"(?:FAILED|ERROR) ([^\s(:]+(?:\.py|::[^\s\[]+(?:\[.*?\])?))(?: - .*)?",
    "unittest": r"(?:FAIL|ERROR): (\w+ \([\w.]+\)).*",
    "jest": r"  ● (?!Console$|Test suite failed to run$)(.+)",
    "vitest": r" FAIL  (.+ > .+)",
    "go test": r"\s*--- FAIL: (\S+)(?: \(.*\))?",
    "cargo test": r"test (.+) \.\.\. FAILED",
    "cargo test, under `failures:`": r"---- (.+) stdout ----",
}
_FAILURE = re.compile("|".join(_LINES.values()))


def failures_in(output: str) -> list[str]:
    lines = (line[:_LONGEST_LINE].rstrip() for line in printable(output).splitlines())
    matches = filter(None, map(_FAILURE.fullmatch, lines))
    names = (one_line(match[match.lastindex or 0]) for match in matches)
    return list(dict.fromkeys(map(_in_full, names)))


def _in_full(name: str) -> str:
    """unittest prints `test_a (app.Case.test_a)`, and before Python 3.11 `test_a (app.Case)`."""
    if match := re.fullmatch(r"(\w+) \((\w+\.[\w.]+)\)", name):
        method, place = match.groups()
        return f"{place.removesuffix(f'.{method}')}.{method}"
    return name
