"""Make a YAML text say something else, and touch only the characters that have to change.

No comment is lost: one whose value goes moves to a line of its own. An alias stays for as long
as it stands for what is wanted in its place, and is written out once it does not.
"""

from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

from apps.core.errors import Invalid
from apps.workflows.language import writing
from apps.workflows.language.mistakes import BadFile
from apps.workflows.language.outline import Outline, Part
from apps.workflows.language.source import Source

_BOM = "\ufeff"
_MERGE = "<<"

_MOST_MATCHED = 500


def rewrite(text: str, old: Any, new: Any) -> str:
    """`old` is what the text says now. The result is read back before it is trusted."""
    outline = Outline(body := text.removeprefix(_BOM))
    for in_blocks in (True, False):  # A `|` block would swallow a comment that follows it.
        with suppress(BadFile, RecursionError):
            splicer = _Splicer(outline, in_blocks=in_blocks)
            splicer.change(outline.root, old, new, column=None)
            result = text.removesuffix(body) + splicer.result()
            if _same(Source(result).data, new):
                return result
    message = "That change would make the text too large, or disturb what is around it."
    raise Invalid("cannot_edit", f"{message} Make it in the YAML.")


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    is_equal = one == other and isinstance(one, bool) == isinstance(other, bool)
    return is_equal or repr(one) == repr(other)


def _pairs(old: list[Any], new: list[Any]) -> Iterator[tuple[int, int]]:
    """Which member of the old list becomes which of the new. A step is known by its id."""
    before, after = (
        [repr(each.get("id", each) if isinstance(each, dict) else each) for each in members]
        for members in (old, new)
    )
    if before == after or len(before) + len(after) > _MOST_MATCHED:  # Matching is quadratic.
        yield from enumerate(range(min(len(old), len(new))))
        return
    for _, a, a_end, b, b_end in SequenceMatcher(None, before, after, False).get_opcodes():
        yield from zip(range(a, a_end), range(b, b_end), strict=False)


def _renamed(old: dict[str, Any], new: dict[str, Any]) -> dict[str, str]:
    places = zip(old, new, strict=True) if len(old) == len(new) else ()
    return {was: now for was, now in places if was not in new and now not in old}


class _Splicer:
    def __init__(self, outline: Outline, *, in_blocks: bool) -> None:
        self.outline, self.text, self.in_blocks = outline, outline.text, in_blocks
        self.newline = "\r\n" if self.text.startswith("\r", outline.line_end(0)) else "\n"
        self.splices: list[tuple[int, int, str]] = []
        self.anchors: dict[str | None, Any] = {}
        """What each anchor so far will stand for."""

    def result(self) -> str:
        pieces, done = [], 0
        for start, end, written in sorted(self.splices, key=lambda each: each[:2]):
            pieces += [self.text[done:start], written.replace("\n", self.newline)]
            done = max(done, end)
        return "".join([*pieces, self.text[done:]])

    def change(self, part: Part, old: Any, new: Any, *, column: int | None) -> None:
        """`column` is that of its key or dash. In flow style it has none."""
        if part.kind == "alias":
            if part.anchor not in self.anchors or not _same(self.anchors[part.anchor], new):
                self._cut(part.start, part.end, writing.in_flow(new))
            return
        if part.kind == "mapping" and isinstance(new, dict) and self._may_stay(part, old, new):
            self._change_mapping(part, old, new)
        elif part.kind == "list" and isinstance(new, list) and part.members and new:
            self._change_list(part, old, new)
        elif not _same(old, new) or (not self.in_blocks and self._is_open_ended(part)):
            self._replace(part, new, column)
        self.anchors[part.anchor] = new

    def _is_open_ended(self, part: Part) -> bool:
        """A block that ends the text would gain a newline from any line put after it."""
        return part.style in ("|", ">") and part.end == len(self.text)

    def _may_stay(self, part: Part, old: dict[str, Any], new: dict[str, Any]) -> bool:
        if part.style == "block":
            return bool(new)
        staying = {*new, *_renamed(old, new)}
        return _same(old, new) or any(each.name in staying for each in part.members)

    def _change_mapping(self, part: Part, old: dict[str, Any], new: dict[str, Any]) -> None:
        renamed, given, gone = _renamed(old, new), set(), []
        inherited: dict[str, Any] = {}
        for index, member in enumerate(part.members):
            assert member.key is not None
            name = renamed.get(member.name, member.name)
            if name == _MERGE and (merged := self._merged(member, new)) is not None:
                inherited = merged
            elif name in new and member.name in old:
                given.add(name)
                if name != member.name:
                    self._cut(member.key.start, member.key.end, writing.as_key(name))
                self.change(member, old[member.name], new[name], column=self._column(part))
            else:
                gone.append(index)
        self._drop(part, gone)
        for name, value in new.items():
            if name not in given and not (name in inherited and _same(inherited[name], value)):
                self._add(part, len(part.members) - 1, value, name=name)

    def _merged(self, merge: Part, new: dict[str, Any]) -> dict[str, Any] | None:
        """What a `<<` will bring in. None if it has to go, since some of that is not wanted."""
        merged: dict[str, Any] = {}
        for each in merge.members if merge.kind == "list" else [merge]:
            if each.kind != "alias":
                indent = " " * self.outline.column(each.start)
                self.anchors[each.anchor] = Source(indent + self.text[each.start : each.end]).data
            if not isinstance(self.anchors.get(each.anchor), dict):
                return None
            merged = self.anchors[each.anchor] | merged
        return merged if merged.keys() <= new.keys() else None

    def _change_list(self, part: Part, old: list[Any], new: list[Any]) -> None:
        origins, last = {now: was for was, now in _pairs(old, new)}, -1
        for index, value in enumerate(new):
            if index in origins:
                last = origins[index]
                self.change(part.members[last], old[last], value, column=self._column(part))
            else:
                self._add(part, last, value)
        self._drop(part, sorted(set(range(len(old))) - set(origins.values())))

    def _column(self, holder: Part) -> int | None:
        if holder.style == "flow":
            return None
        return self.outline.column(self.outline.lead_of(holder.members[0]))

    def _add(self, holder: Part, after: int, value: Any, *, name: str | None = None) -> None:
        column, first = self._column(holder), holder.members[0]
        written = writing.in_flow(value)
        if column is None or not self.in_blocks:
            lead = "" if column is None else "- "
            written = lead + written if name is None else f"{writing.as_key(name)}: {written}"
        elif name is None:
            written = writing.as_item(value, column)
        else:
            written = writing.as_entry(name, value, column)
        between = ", " if column is None else "\n" + " " * column
        if after < 0:
            at = first.start if column is None else self.outline.lead_of(first)
            self._cut(at, at, written + between)
        else:
            at = holder.members[after].end
            at = at if column is None else self.outline.line_end(at)
            self._cut(at, at, between + written)

    def _drop(self, holder: Part, gone: list[int]) -> None:
        for rank, index in enumerate(gone):
            member = holder.members[index]
            if holder.style == "block":
                self._drop_lines(member)
            elif rank == index:  # Nothing stays before it, so the comma after it goes.
                following = holder.members[index + 1]
                self._cut((member.key or member).start, (following.key or following).start, "")
            else:
                self._cut(holder.members[index - 1].end, member.end, "")

    def _drop_lines(self, member: Part) -> None:
        lead = self.outline.lead_of(member)
        start, end = self.outline.line_start(lead), self.outline.line_end(member.end)
        indent = self.text[start:lead]
        if indent.strip() or not start:
            self._cut(lead, member.end, "")
            return
        comments = "".join(f"\n{indent}{each}" for each in self.outline.comments_in(start, end))
        above = self.outline.line_end(self.outline.line_start(start - 1))
        self.splices.append((above, end, comments))

    def _replace(self, part: Part, new: Any, column: int | None) -> None:
        written, start = self._in_place_of(part, new, column), part.start
        if part.anchor:
            written = f"&{part.anchor} {written}"
        if part.style == "block" and part.key:
            start, written = part.key.end, f": {written}"
        elif part.start == part.end:
            written = f" {written}"
        self._cut(start, part.end, written)

    def _in_place_of(self, part: Part, new: Any, column: int | None) -> str:
        if self.in_blocks and column is not None and (literal := writing.as_literal(new, column)):
            return literal
        if isinstance(new, str) and part.style == "'" and new.isprintable():
            return "'" + new.replace("'", "''") + "'"
        is_quoted = isinstance(new, str) and part.style == '"'
        return writing.quoted(new) if is_quoted else writing.in_flow(new)

    def _cut(self, start: int, end: int, written: str) -> None:
        line = self.outline.line_start(start)
        before = self.text[line:start]
        indent = " " * (len(before) - len(before.lstrip()))
        for comment in self.outline.comments_in(start, end):
            self.splices.append((line, line, f"{indent}{comment}\n"))
        self.splices.append((start, end, written))
