"""A unified diff, cut into files, hunks and highlighted lines for the run page."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape

from django.utils.safestring import SafeString, mark_safe

from apps.console.lexing import Spans, spans_of
from apps.console.unseen import spelt_out
from apps.repos.mirror import Diff

MAX_LINES = 10_000
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_KINDS = {"+": "added", "-": "removed", " ": "kept"}
_ALREADY_SHOWN = ("index ", "--- ", "+++ ")


@dataclass
class Line:
    kind: str
    text: str
    sign: str = ""
    number: int | None = None
    """In the new file, or if it was removed, in the old."""
    spans: Spans = field(default_factory=list)

    @property
    def html(self) -> SafeString:
        parts, start = [], 0
        for css, length in [*self.spans, ("", len(self.text))]:
            part = escape(self.text[start : start + length])
            parts.append(f'<span class="{css}">{part}</span>' if css and part else part)
            start += length
        return mark_safe(spelt_out("".join(parts), "<mark>&lt;U+{:04X}&gt;</mark>"))


@dataclass
class Hunk:
    old_number: int = 0
    new_number: int = 0
    lines: list[Line] = field(default_factory=list)

    def add(self, sign: str, text: str) -> None:
        number = self.old_number if sign == "-" else self.new_number
        self.lines.append(Line(_KINDS[sign], text, sign, number))
        self.old_number += sign != "+"
        self.new_number += sign != "-"

    def sides(self) -> Iterator[list[Line]]:
        """As it was and as it is, since the two together are not code in any language."""
        for changed in ("removed", "added"):
            if any(line.kind == changed for line in self.lines):
                yield [line for line in self.lines if line.kind in (changed, "kept")]


@dataclass
class ChangedFile:
    name: str
    hunks: list[Hunk] = field(default_factory=lambda: [Hunk()])
    """The first holds only what git says of the file as a whole."""

    @property
    def lines(self) -> list[Line]:
        return [line for hunk in self.hunks for line in hunk.lines]

    @property
    def added(self) -> int:
        return sum(line.kind == "added" for line in self.lines)

    @property
    def removed(self) -> int:
        return sum(line.kind == "removed" for line in self.lines)


@dataclass(frozen=True)
class Change:
    files: list[ChangedFile]
    is_complete: bool


def change_in(diff: Diff) -> Change:
    lines = diff.text.removesuffix("\n").split("\n")
    files = _files_in(lines[:MAX_LINES])
    _highlight(files)
    return Change(files, diff.complete and len(lines) <= MAX_LINES)


def _name_in(header: str) -> str:
    both = header.removeprefix("diff --git ")
    first, second = both[: len(both) // 2], both[len(both) // 2 + 1 :]
    return spelt_out(second[2:] if first[2:] == second[2:] else both)


def _files_in(lines: list[str]) -> list[ChangedFile]:
    files: list[ChangedFile] = []
    for text in (line.removesuffix("\r") for line in lines):
        hunks = files[-1].hunks if files else []
        if text.startswith("diff --git "):
            files.append(ChangedFile(_name_in(text)))
        elif start := _HUNK.match(text):
            hunks.append(Hunk(int(start[1]), int(start[2]), [Line("note", text)]))
        elif len(hunks) > 1 and text[:1] in _KINDS:
            hunks[-1].add(text[0], text[1:])
        elif hunks and text and not text.startswith(_ALREADY_SHOWN):
            hunks[-1].lines.append(Line("note", text))
    return files


def _highlight(files: list[ChangedFile]) -> None:
    sides = [(file.name, side) for file in files for hunk in file.hunks for side in hunk.sides()]
    if not sides:
        return
    pieces = [(name, "\n".join(line.text for line in side)) for name, side in sides]
    for (_, side), found in zip(sides, spans_of(pieces), strict=False):
        for line, spans in zip(side, found, strict=False):
            line.spans = spans
