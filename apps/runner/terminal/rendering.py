"""A headless session's activity, as lines for a terminal of any width."""

import json
from contextlib import suppress

from apps.core.text import one_line
from apps.runner.protocol import ActivityKind
from apps.runner.terminal.escapes import without_escapes

_RESET, _BOLD, _DIM, _RED, _YELLOW, _BLUE = (f"\x1b[{code}m" for code in (0, 1, 90, 31, 33, 34))
_RESULT_LINES, _RESULT_WIDTH = 6, 160


def call_in_a_line(text: str) -> str:
    """`edit {"path": "a.py", ...}` is `edit a.py`."""
    tool, _, arguments = text.partition(" ")
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(arguments), dict):
            arguments = next((each for each in parsed.values() if isinstance(each, str)), "")
    return one_line(f"{tool} {arguments}", _RESULT_WIDTH)


def _start_of(result: str) -> str:
    lines = result.strip().splitlines()
    shown = [f"  │ {line[:_RESULT_WIDTH]}" for line in lines[:_RESULT_LINES]]
    if (more := len(lines) - _RESULT_LINES) > 0:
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
