"""Where each value and comment of a YAML text begins and ends."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from ruamel.yaml import YAML, events

from apps.workflows.language.source import Location

_COMMENT = re.compile(r"(?<![^\s\[\]{},])#[^\r\n]*")
_LINE_END = re.compile(r"\r?\n|\Z")


@dataclass
class Part:
    kind: Literal["scalar", "alias", "list", "mapping"]
    start: int
    end: int
    anchor: str | None
    """Its own, or the one that an alias names."""
    text: str = ""
    style: str = ""
    """A scalar's quote, `|` or `>`. A collection's is `flow` or `block`."""
    key: "Part | None" = None
    members: list["Part"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.key.text if self.key else ""


class Outline:
    """Of a text that `Source` has read, and so found within its limits."""

    def __init__(self, text: str) -> None:
        self.text, self._syntax = text, list(text)
        stream = iter(YAML(typ="safe", pure=True).parse(text))
        parts = (self._read(each, stream) for each in stream if isinstance(each, events.NodeEvent))
        self.root = max(parts, key=lambda part: part.end - part.start)
        syntax = "".join(self._syntax)
        self.comments = [found.span() for found in _COMMENT.finditer(syntax)]
        self._bare = _COMMENT.sub(lambda found: " " * len(found[0]), syntax)

    def _read(self, event: Any, stream: Iterator[Any]) -> Part:
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, events.AliasEvent):
            return Part("alias", start, end, event.anchor)
        if isinstance(event, events.ScalarEvent):
            return self._scalar(Part("scalar", start, end, event.anchor, event.value), event.style)
        members = []
        while not isinstance(inner := next(stream), events.CollectionEndEvent):
            members.append(self._read(inner, stream))
        style = "flow" if event.flow_style else "block"
        end = inner.end_mark.index if event.flow_style else members[-1].end
        if isinstance(event, events.SequenceStartEvent):
            return Part("list", start, end, event.anchor, style=style, members=members)
        for key, value in zip(members[::2], members[1::2], strict=True):
            value.key = key
            if value.start == value.end and self.text[key.end : key.end + 1] == ":":
                value.start = value.end = key.end + 1
        end = end if event.flow_style else members[-1].end
        return Part("mapping", start, end, event.anchor, style=style, members=members[1::2])

    def _scalar(self, part: Part, style: str | None) -> Part:
        part.style, body = style or "", part.start
        if style in ("|", ">"):  # Its first line may hold a comment, and its last are blank.
            body = self.line_end(part.start)
            part.end = max(body, part.start + len(self.text[part.start : part.end].rstrip("\r\n")))
        self._syntax[body : part.end] = "x" * (part.end - body)
        self._syntax[body : body + 1] = self.text[body : body + 1]
        return part

    def find(self, location: Location) -> Part:
        """The value there, or the alias or merge that it comes from."""
        part = self.root
        for step in location:
            members = enumerate(part.members)
            found = (each for n, each in members if step == (each.name if each.key else n))
            if (inner := next(found, None)) is None:
                break
            part = inner
        return part

    def lines_of(self, location: Location) -> tuple[int, int]:
        part = self.find(location)
        first = self.text.count("\n", 0, (part.key or part).start) + 1
        return first, self.text.count("\n", 0, part.end) + 1

    def lead_of(self, member: Part) -> int:
        """Where a member of a block begins: at its key, or at its dash."""
        return member.key.start if member.key else self._bare.rindex("-", 0, member.start)

    def line_start(self, position: int) -> int:
        return self.text.rfind("\n", 0, position) + 1

    def line_end(self, position: int) -> int:
        return next(_LINE_END.finditer(self.text, position)).start()

    def column(self, position: int) -> int:
        return position - self.line_start(position)

    def comments_in(self, start: int, end: int) -> list[str]:
        return [self.text[a:b] for a, b in self.comments if start <= a < end]
