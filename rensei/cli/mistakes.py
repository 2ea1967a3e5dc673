"""A file's mistakes as a compiler prints them, which editors and CI can link to."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from apps.core.text import printable
from rensei.cli import terminal

_WIDTH = 100


def show(file: object, text: str, mistakes: Iterable[Mapping[str, Any]]) -> None:
    lines = text.removeprefix("\ufeff").split("\n")
    for each in mistakes:
        said = f"{each['message']} {each['suggestion']}".rstrip()
        terminal.say(f"{file}:{each['line']}:{each['column']}: {said}")
        if each["line"] <= len(lines) and each["code"] != "holds_a_secret":
            for line in _excerpt(lines[each["line"] - 1], each["column"] - 1):
                terminal.say(f"    {line}")


def _excerpt(line: str, index: int) -> Iterator[str]:
    """The line, or as much of a long one as lies around the mistake, and a caret under it."""
    from rich.cells import cell_len

    start = max(0, index - _WIDTH // 2) if len(line) > _WIDTH else 0
    before, after = (
        printable(part).replace("\t", " ")
        for part in (line[start:index], line[index : start + _WIDTH])
    )
    if line.strip():
        yield before + after
        yield f"{' ' * cell_len(before)}^"
