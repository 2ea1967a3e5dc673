"""Who uses what, going by names alone. No types are worked out, so namesakes are not told apart."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from apps.codeintel import names
from apps.codeintel.languages import FilePath
from apps.codeintel.languages.base import squeezed, text_of
from apps.codeintel.outlines import Definition, outline, resolve
from apps.codeintel.sources import Source

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_TEXT = 200


@dataclass(frozen=True)
class Reference:
    line: int
    entity: str
    """The innermost one that it is in, or `module`."""
    text: str
    is_definition: bool


@dataclass(frozen=True)
class Call:
    line: int
    name: str
    """The last part of what is called: `save`, for `self.cart.save()`."""
    callee: str


@dataclass(frozen=True)
class Import:
    line: int
    module: str
    name: str
    """Empty, when the module itself is imported."""
    alias: str


def references_to(path: FilePath, source: bytes, name: str) -> list[Reference]:
    """Each line on which the identifier is code. An entity's name stands for its last part."""
    wanted = names.path_of(name)[-1] if ":" in name else name.rpartition(".")[2]
    read = Source.read(path, source)
    if wanted.encode(errors="replace") not in read.text:
        return []
    definitions = outline(read)
    starts = [each.start for each in definitions]
    naming = {each.declaration.name for each in definitions}
    found: dict[Reference, None] = {}
    for node in read.nodes(read.language.identifiers):
        if text_of(node) == wanted:
            line, nearest = read.line_at(node.start_byte), bisect_right(starts, node.start_byte)
            entity = _around(definitions[nearest - 1] if nearest else None, node)
            found[Reference(line, entity, read.line(line).strip()[:_MAX_TEXT], node in naming)] = (
                None
            )
    return list(found)


def calls_in(path: FilePath, source: bytes, entity: str) -> list[Call]:
    """With the calls of the entities inside it. `module` gives all the file's."""
    read = Source.read(path, source)
    within = None
    if entity != names.MODULE:
        within = resolve(read, entity).declaration.node
    return sorted(_calls(read, within), key=lambda call: call.line)


def imports_in(path: FilePath, source: bytes) -> list[Import]:
    """Wherever in the file they are."""
    read = Source.read(path, source)
    return [
        Import(read.line_at(binding.node.start_byte), *binding[:3])
        for statement in read.nodes(read.language.imports)
        for binding in read.language.bindings(statement)
    ]


def _around(definition: Definition | None, node: Node) -> str:
    while definition and definition.end <= node.start_byte:
        definition = definition.parent
    return str(definition.name) if definition else names.MODULE


def _calls(source: Source, within: Node | None) -> Iterator[Call]:
    for call in source.nodes(tuple(source.language.calls), within):
        called = call.child_by_field_name(source.language.calls[call.type])
        if called and (name := _last_name(source, called)):
            receiver = call.child_by_field_name("object")
            written = source.decoded((receiver or called).start_byte, called.end_byte)
            callee = squeezed(written)[-_MAX_TEXT:]
            yield Call(source.line_at(name.start_byte), text_of(name), callee)


def _last_name(source: Source, called: Node) -> Node | None:
    while called.type not in source.language.identifiers:
        parts = [each for each in called.named_children if each.type != "type_arguments"]
        if not parts or called.type.startswith(("subscript", "index")):
            return None
        called = parts[-1]
    return called
