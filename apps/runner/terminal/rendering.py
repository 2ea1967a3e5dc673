"""A headless session's activity, as lines for a terminal of any width."""

import json
from contextlib import suppress

from apps.core.text import one_line
from apps.runner.protocol import ActivityKind
from apps.runner.terminal.escapes import without_escapes

_RESET, _BOLD, _DIM, _RED, _YELLOW, _BLUE = (f"\x1b[{code}m" for code in (0, 1, 90, 31, 33, 34))
_RESULT_LINES, _RESULT_FIELDS, _RESULT_WIDTH = 6, 2, 160


def _words_in(text: str) -> dict[str, str] | None:
    """The fields of a JSON object that hold text."""
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(text), dict):
            return {name: each for name, each in parsed.items() if each and isinstance(each, str)}
    return None


def call_in_a_line(text: str) -> str:
    """`edit {"path": "a.py", ...}` is `edit a.py`."""
    tool, _, arguments = text.partition(" ")
    if (words := _words_in(arguments)) is not None:
        arguments = next(iter(words.values()), "")
    return one_line(f"{tool} {arguments}", _RESULT_WIDTH)


def _start_of(result: str) -> str:
    lines, most = result.strip().splitlines(), _RESULT_LINES
    if words := _words_in(result):
        lines, most = [one_line(f"{name}: {each}") for name, each in words.items()], _RESULT_FIELDS
    shown = [f"  │ {line[:_RESULT_WIDTH]}" for line in lines[:most]]
    if (more := len(lines) - most) > 0:
        shown.append(f"  │ … {more:,} more")
    return "\n".join(shown)


def rendered(kind: ActivityKind, text: str) -> str:
    text = without_escapes(text)
    match kind:
        case "output":
            lines = text
        case "tool_call":
            tool, _, subject = call_in_a_line(text).partition(" ")
            lines = f"\n{_BLUE}●{_RESET} {_BOLD}{tool}{_RESET} {subject}\n"
        case "tool_result":
            lines = f"{_DIM}{_start_of(text)}{_RESET}\n"
        case _:
            colour = {"response": "", "error": _RED, "steering": _YELLOW}.get(kind, _DIM)
            lines = f"\n{colour}{text.strip()}{_RESET}\n"
    return lines.replace("\n", "\r\n")
