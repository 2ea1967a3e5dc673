"""All that the index keeps of a source file, from one parse of it."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from apps.codeintel import names
from apps.codeintel.entities import signature_of
from apps.codeintel.imports import imports_in
from apps.codeintel.languages.base import squeezed, text_of
from apps.codeintel.outlines import Definition, outline
from apps.codeintel.sources import Source

if TYPE_CHECKING:
    from tree_sitter import Node

PARTS = ("symbols", "uses", "calls", "imports", "shapes")
MAX_TEXT = 200
_COMMENTS = ("comment", "line_comment", "block_comment")
_TOKEN = re.compile(r"\w+|[^\w\s]")


class Symbol(NamedTuple):
    name: str
    start_line: int
    end_line: int
    signature: str
    parent: int | None
    """The place, among the file's symbols, of the one that it is in."""

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(self.name.partition(":")[2].partition("@")[0].split("."))

    @property
    def is_callable(self) -> bool:
        return self.name.startswith(("function:", "method:"))


class Use(NamedTuple):
    line: int
    entity: str
    """The innermost one that it is in, or `module`."""
    is_definition: bool


class Call(NamedTuple):
    line: int
    entity: str
    name: str
    """The last part of what is called: `save`, for `self.cart.save()`."""
    callee: str


def facts_of(source: Source) -> dict[str, Any]:
    definitions = outline(source)
    places = {each: place for place, each in enumerate(definitions)}
    starts, labels = [each.start for each in definitions], [str(each.name) for each in definitions]

    def where(node: Node) -> tuple[int, str]:
        nearest = bisect_right(starts, node.start_byte)
        around = definitions[nearest - 1] if nearest else None
        while around and around.end <= node.start_byte:
            around = around.parent
        return source.line_at(node.start_byte), labels[places[around]] if around else names.MODULE

    identifiers = source.nodes(source.language.identifiers)
    naming = {each.declaration.name for each in definitions}
    uses = defaultdict(list)
    for node in identifiers:
        uses[text_of(node)].append(Use(*where(node), node in naming))
    masked = _masked(source, identifiers)
    return {
        "symbols": [_symbol(source, each, places) for each in definitions],
        "uses": uses,
        "calls": [Call(*where(name), text_of(name), callee) for name, callee in _calls(source)],
        "imports": imports_in(source),
        "shapes": [_shape(masked, each) for each in definitions],
    }


def _symbol(source: Source, definition: Definition, places: dict[Definition, int]) -> Symbol:
    lines = source.line_at(definition.start), source.line_at(definition.end - 1)
    parent = places[definition.parent] if definition.parent else None
    return Symbol(str(definition.name), *lines, signature_of(source, definition), parent)


def _calls(source: Source) -> Iterator[tuple[Node, str]]:
    for call in source.nodes(tuple(source.language.calls)):
        called = call.child_by_field_name(source.language.calls[call.type])
        if called and (name := _last_name(source, called)):
            start = (call.child_by_field_name("object") or called).start_byte
            written = source.decoded(max(start, called.end_byte - 10 * MAX_TEXT), called.end_byte)
            yield name, squeezed(written)[-MAX_TEXT:]


def _last_name(source: Source, called: Node) -> Node | None:
    while called.type not in source.language.identifiers:
        parts = [each for each in called.named_children if each.type != "type_arguments"]
        if not parts or called.type.startswith(("subscript", "index")):
            return None
        called = parts[-1]
    return called


def _masked(source: Source, identifiers: list[Node]) -> bytearray:
    """At the same offsets, without what a copy is likely to change: variables, text, comments."""
    text = bytearray(source.text)

    def cover(node: Node, mark: bytes) -> None:
        text[node.start_byte : node.end_byte] = mark.ljust(node.end_byte - node.start_byte)

    for node in identifiers:
        is_member = source.text[node.start_byte - 1 : node.start_byte] == b"."
        if not (is_member or node.is_missing or source.text.startswith(b"(", node.end_byte)):
            cover(node, b"v")
    for node in source.nodes((*source.language.strings, *_COMMENTS)):
        cover(node, b"" if node.type in _COMMENTS else b'"')
    return text


def _shape(masked: bytearray, definition: Definition) -> str:
    """The tokens of a function's body, masked."""
    body = definition.declaration.body
    if not body or definition.name.kind not in ("function", "method"):
        return ""
    text = masked[body.start_byte : definition.end].decode(errors="replace")
    return " ".join(_TOKEN.findall(text))
