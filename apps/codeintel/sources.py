"""A file's bytes as a syntax tree, and the way back. Offsets are into its text as UTF-8."""

from __future__ import annotations

import codecs
import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING

from apps.codeintel.errors import EditRefused
from apps.codeintel.languages import BY_SUFFIX, FilePath, language_of
from apps.codeintel.languages.base import Language, is_comment

if TYPE_CHECKING:
    from tree_sitter import Node, Query

MAX_BYTES = 2_000_000
MAX_DEPTH = 1_000

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_LINE_END = re.compile(rb"\r\n?|\n")
_BLANKS = re.compile(rb"[ \t\f]*")


@dataclass(frozen=True, eq=False)
class Source:
    path: str
    language: Language
    text: bytes
    encoding: str
    mark: bytes

    @classmethod
    def read(cls, path: FilePath, content: bytes) -> Source:
        if not (language := language_of(path)):
            raise EditRefused(
                "unsupported_language",
                f"{path} has no entities. They are read from {', '.join(BY_SUFFIX)} files.",
            )
        require_size(path, len(content))
        mark = next((mark for mark in _MARKS if content.startswith(mark)), b"")
        text = content.removeprefix(mark)
        try:
            encoding = _MARKS.get(mark) or language.encoding(content)
            if encoding != "utf-8":
                text = text.decode(encoding).encode()
        except (SyntaxError, LookupError, UnicodeError) as error:
            message = f"{path} is not in the encoding that it declares ({error}). Correct that."
            raise EditRefused("bad_encoding", message) from None
        return cls(str(path), language, text, encoding, mark)

    def as_bytes(self) -> bytes:
        if self.encoding == "utf-8":
            return self.mark + self.text
        try:
            return self.mark + self.text.decode().encode(self.encoding)
        except UnicodeEncodeError as error:
            raise EditRefused(
                "bad_encoding",
                f"{self.path} is in {self.encoding}, which has no {error.object[error.start]!r}. "
                "Write it as an escape, or convert the file to UTF-8.",
            ) from None

    def spliced(self, start: int, end: int, text: bytes) -> Source:
        return replace(self, text=self.text[:start] + text + self.text[end:])

    @cached_property
    def root(self) -> Node:
        from tree_sitter import Parser

        # Some grammars take no lone CR for the end of a line, or want the last line ended.
        text = re.sub(rb"\r(?!\n)", b"\n", self.text) + b"\n"
        parser = Parser(self.language.grammar)
        root = parser.parse(text).root_node
        if root.has_error and (simpler := self.language.simplified(text)) != text:
            second = parser.parse(simpler).root_node
            root = root if second.has_error else second
        if _is_deeper(root, MAX_DEPTH):
            message = f"{self.path} is nested more than {MAX_DEPTH:,} deep. Edit it as text."
            raise EditRefused("too_deep", message)
        return root

    def nodes(self, types: tuple[str, ...], within: Node | None = None) -> list[Node]:
        """Every node of these types, in the order written, and each before those inside it."""
        from tree_sitter import QueryCursor

        found = QueryCursor(_query(self.language, types)).captures(within or self.root)
        return sorted(found.get("node", ()), key=lambda node: (node.start_byte, -node.end_byte))

    def comment_at(self, offset: int) -> Node | None:
        node = self.root.descendant_for_byte_range(offset, offset + 1)
        while node and (parent := node.parent) and "comment" in parent.type:  # Rust's have parts.
            node = parent
        return node if node and is_comment(node) else None

    def is_in_string(self, offset: int) -> bool:
        strings = self.nodes(self.language.strings)
        return any(each.start_byte < offset < each.end_byte for each in strings)

    def end_of(self, node: Node) -> int:
        """Some nodes take the end of their line with them. This leaves it out."""
        return node.start_byte + len(self.text[node.start_byte : node.end_byte].rstrip(b"\r\n"))

    def decoded(self, start: int, end: int) -> str:
        return self.text[start:end].decode(errors="replace")

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in _LINE_END.finditer(self.text))]

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def line(self, number: int) -> str:
        start = self._line_starts[min(max(number, 1), len(self._line_starts)) - 1]
        return self.decoded(start, self.line_end(start))

    def line_start(self, offset: int) -> int:
        return self._line_starts[self.line_at(offset) - 1]

    def line_end(self, offset: int) -> int:
        match = _LINE_END.search(self.text, offset)
        return match.start() if match else len(self.text)

    def newline_at(self, offset: int) -> bytes:
        match = _LINE_END.search(self.text, offset) or _LINE_END.search(self.text)
        return match[0] if match else b"\n"

    def past_blanks(self, offset: int) -> int:
        match = _BLANKS.match(self.text, offset)
        return match.end() if match else offset

    def indent_at(self, offset: int) -> bytes:
        start = self.line_start(offset)
        return self.text[start : self.past_blanks(start)].rpartition(b"\f")[2]

    def starts_line(self, offset: int) -> bool:
        return self.past_blanks(self.line_start(offset)) >= offset

    def ends_line(self, offset: int) -> bool:
        after = self.past_blanks(offset)
        return self.text[after : after + 1] in b"\r\n"

    def before_space(self, offset: int) -> int:
        """Where the last thing written before the offset ends."""
        while offset and self.text[offset - 1 : offset].isspace():
            offset -= 1
        return offset

    def after_space(self, offset: int) -> int:
        """Where the next thing written begins."""
        while self.text[offset : offset + 1].isspace():
            offset += 1
        return offset

    def past_comments(self, offset: int) -> int:
        """Past the comments that finish this line, if nothing else does."""
        end = offset
        while not self.ends_line(end) and (comment := self.comment_at(self.past_blanks(end))):
            end = self.end_of(comment)
        return end if self.ends_line(end) else offset


def require_size(path: FilePath, size: int) -> None:
    if size > MAX_BYTES:
        message = f"{path} is over the limit of {MAX_BYTES:,} bytes. Split it, or edit it as text."
        raise EditRefused("too_large", message)


@cache
def _query(language: Language, types: tuple[str, ...]) -> Query:
    from tree_sitter import Query

    known = (each for each in types if language.grammar.id_for_node_kind(each, True))
    return Query(language.grammar, f"[{' '.join(f'({each})' for each in known)}] @node")


def _is_deeper(root: Node, limit: int) -> bool:
    waiting = [(root, limit)]
    while waiting:
        node, room = waiting.pop()
        if room < 0:
            return True
        waiting += ((each, room - 1) for each in node.children if each.descendant_count > room)
    return False
