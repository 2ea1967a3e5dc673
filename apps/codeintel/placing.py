"""New text put into a source, in that source's indentation and line endings."""

import re
from collections.abc import Container
from dataclasses import dataclass

from apps.codeintel.extents import lead_of
from apps.codeintel.sources import Source


@dataclass(frozen=True)
class Place:
    """What is cut out, and what goes around the content that replaces it."""

    start: int
    end: int
    indent: bytes
    before: bytes = b""
    after: bytes = b""


def below(source: Source, offset: int, indent: bytes, *, gap: int = 0) -> Place:
    """On lines of its own, after what ends at the offset. Code that follows it moves down."""
    newline = source.newline_at(offset)
    if not offset:
        return Place(0, 0, indent, after=newline)
    if source.text.startswith(b";", source.past_blanks(offset)):
        offset = source.past_blanks(offset) + 1
    offset = source.past_comments(offset)
    before = newline * (gap + 1) + indent
    if source.ends_line(offset):
        end = source.line_end(offset)
        following = source.after_space(end)
        is_crowded = (
            source.line_at(following) == source.line_at(end) + 1
            and following < len(source.text)
            and len(source.indent_at(following)) >= len(indent)
        )
        return Place(end, end, indent, before, newline * gap * is_crowded)
    return Place(offset, source.past_blanks(offset), indent, before, newline + indent)


def above(source: Source, offset: int, *, gap: int = 0, comments: bool = True) -> Place:
    """On lines of its own, before what starts at the offset and the comments attached to that."""
    offset = lead_of(source, offset) if comments else offset
    newline, indent = source.newline_at(offset), source.indent_at(offset)
    before = b"" if source.starts_line(offset) else newline + indent
    return Place(offset, offset, indent, before, newline * (gap + 1) + indent)


def placed(source: Source, place: Place, content: bytes, step: bytes) -> Source:
    """`step` is one level of the source's indentation."""
    lines = content.splitlines()

    def attempt(verbatim: Container[int]) -> Source:
        block = source.newline_at(place.start).join(_indented(lines, place.indent, step, verbatim))
        return source.spliced(place.start, place.end, place.before + block.lstrip() + place.after)

    # A fragment may not parse alone, so its strings are found where it is going to be.
    draft = attempt(())
    first = draft.line_at(place.start + len(place.before))
    verbatim = {
        line - first
        for node in draft.nodes(draft.language.strings)
        for line in range(draft.line_at(node.start_byte) + 1, draft.line_at(node.end_byte - 1) + 1)
        if first < line < first + len(lines)
    }
    return attempt(verbatim) if verbatim else draft


def _indented(
    lines: list[bytes], indent: bytes, step: bytes, verbatim: Container[int]
) -> list[bytes]:
    code = (line for line in lines if line.strip() and not line.lstrip().startswith((b"#", b"//")))
    margin = _indent_of(next(code, lines[0]))
    if margin and margin == indent:
        return lines
    depths = {
        number: _indent_of(line)[len(margin) :] if line.startswith(margin) else b""
        for number, line in enumerate(lines)
        if number not in verbatim and line.strip()
    }
    widths = [len(each) for each in depths.values() if len(each) > 1 and b"\t" not in each]
    if step != b"\t":
        depths = {number: each.replace(b"\t", step) for number, each in depths.items()}
    elif widths:
        level = re.compile(rb"^( {%d})+" % (width := min(widths)))
        depths = {
            number: level.sub(lambda spaces: b"\t" * (len(spaces[0]) // width), each)
            for number, each in depths.items()
        }
    return [
        indent + depths[number] + line.lstrip(b" \t") if number in depths else line
        for number, line in enumerate(lines)
    ]


def _indent_of(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]
