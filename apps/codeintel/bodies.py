"""The inside of an entity: how it is indented, and where it starts and ends."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from apps.codeintel.errors import EditRefused
from apps.codeintel.extents import start_of
from apps.codeintel.languages.base import is_comment, statements
from apps.codeintel.outlines import Definition, outline
from apps.codeintel.placing import Place, above, below
from apps.codeintel.sources import Source

if TYPE_CHECKING:
    from tree_sitter import Node


def indent_step(source: Source, near: Definition | None = None) -> bytes:
    """One level of indentation: as the entity has it, or else as most of the file does."""
    if near and (own := _step(source, near)):
        return own
    steps = Counter(filter(None, (_step(source, each) for each in outline(source))))
    return steps.most_common(1)[0][0] if steps else source.language.indent


def is_expression(definition: Definition) -> bool:
    """Whether its body is a bare value, as in `x => x + 1`."""
    body = _body(definition)
    is_arrow = body.parent is not None and body.parent.type == "arrow_function"
    return is_arrow and body.type != "statement_block"


def unfolded(source: Source, definition: Definition, step: bytes) -> Source:
    """With the body on lines of its own, if it shares one with its heading or closing brace."""
    body = _body(definition)
    newline, outer = source.newline_at(body.start_byte), _outer_indent(source, definition)
    inner = newline + outer + step
    if is_expression(definition):
        value = source.text[body.start_byte : body.end_byte]
        block = b" {" + inner + b"return " + value + b";" + newline + outer + b"}"
        start = body.start_byte
        if not (body.prev_sibling and is_comment(body.prev_sibling)):
            start = source.before_space(start)
        return source.spliced(start, body.end_byte, block)
    opening, closing = _opening(source, body), body.end_byte - 1
    result = source
    if source.language.has_braces and not source.starts_line(closing):
        result = result.spliced(source.before_space(closing), closing, newline + outer)
    first = source.past_blanks(opening)
    is_empty = source.language.has_braces and first == closing
    if not is_empty and not source.ends_line(source.past_comments(opening)):
        result = result.spliced(opening, first, inner)
    return result


def start_of_body(source: Source, definition: Definition, step: bytes, gap: int) -> Place:
    body = _body(definition)
    offset = opening = _opening(source, body)
    for node in body.named_children:
        if source.language.is_prologue(node):
            offset = source.end_of(node)
        elif not is_comment(node):
            break
    indent = _inner_indent(source, definition, step)
    place = below(source, offset, indent, gap=gap)
    if offset == opening:  # No blank line parts a heading from its body.
        return replace(place, before=source.newline_at(offset) + indent)
    return place


def end_of_body(source: Source, definition: Definition, step: bytes, gap: int) -> Place:
    body, indent = _body(definition), _inner_indent(source, definition, step)
    if not source.language.has_braces:
        return below(source, definition.tail, indent, gap=gap)
    if result := source.language.result(definition.declaration):
        return above(source, start_of(source, result))
    end = source.before_space(body.end_byte - 1)
    return below(source, end, indent, gap=gap if statements(body) else 0)


def _body(definition: Definition) -> Node:
    if not (body := definition.declaration.body):
        raise EditRefused("no_body", f"{definition.name} has no body to insert into. Replace it.")
    if definition.is_cut_short:
        message = f"{definition.name} has a syntax error that hides where it ends. Replace it."
        raise EditRefused("broken_parse", message)
    return body


def _opening(source: Source, body: Node) -> int:
    """Just past the brace or the colon."""
    siblings = body.parent.children if body.parent else []
    around = body.children if source.language.has_braces else siblings
    return next((each.end_byte for each in around if each.type in ("{", ":")), body.start_byte)


def _outer_indent(source: Source, definition: Definition) -> bytes:
    return source.indent_at(definition.start)


def _inner_indent(source: Source, definition: Definition, step: bytes) -> bytes:
    return _outer_indent(source, definition) + (_step(source, definition) or step)


def _step(source: Source, definition: Definition) -> bytes:
    body, outer = definition.declaration.body, _outer_indent(source, definition)
    for node in statements(body) if body else ():
        indent = source.indent_at(node.start_byte)
        if source.starts_line(node.start_byte) and indent.startswith(outer) and indent != outer:
            return indent[len(outer) :]
    return b""
