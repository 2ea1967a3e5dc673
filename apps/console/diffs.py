"""A unified diff, cut into files and lines for the run page."""

import re
from dataclasses import dataclass, field

_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")
_KINDS = {"+": "added", "-": "removed", " ": "kept"}
_ALREADY_SHOWN = ("index ", "--- ", "+++ ")
# What does not show, or reorders what does, could make a reviewer sign off something unseen.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f\u200b\u202a-\u202e\u2060\u2066-\u2069]")


@dataclass(frozen=True)
class Line:
    kind: str
    text: str
    number: int | None = None


@dataclass
class ChangedFile:
    name: str
    lines: list[Line] = field(default_factory=list)

    @property
    def added(self) -> int:
        return sum(line.kind == "added" for line in self.lines)

    @property
    def removed(self) -> int:
        return sum(line.kind == "removed" for line in self.lines)


def _name_in(header: str) -> str:
    both = header.removeprefix("diff --git ")
    first, second = both[: len(both) // 2], both[len(both) // 2 + 1 :]
    return second[2:] if first[2:] == second[2:] else both


def files_in(diff: str) -> list[ChangedFile]:
    files: list[ChangedFile] = []
    number = None
    for raw in diff.split("\n"):
        text = _UNSEEN.sub(lambda found: f"<U+{ord(found[0]):04X}>", raw.removesuffix("\r"))
        if text.startswith("diff --git "):
            files.append(ChangedFile(_name_in(text)))
            number = None
        elif hunk := _HUNK.match(text):
            number = int(hunk[1])
            files[-1].lines.append(Line("note", text))
        elif number is not None and (kind := _KINDS.get(text[:1])):
            files[-1].lines.append(Line(kind, text, None if kind == "removed" else number))
            number += kind != "removed"
        elif files and text and not text.startswith(_ALREADY_SHOWN):
            files[-1].lines.append(Line("note", text))
    return files
