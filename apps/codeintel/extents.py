"""Where an entity begins and ends, which is seldom just where its node does."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from apps.codeintel.languages.base import is_comment
from apps.codeintel.sources import Source

if TYPE_CHECKING:
    from tree_sitter import Node

_ABOUT_THE_FILE = re.compile(
    rb"#!|#.*coding[:=]|/// *<reference"
    rb"|.*(Copyright|SPDX-|@ts-(no)?check|@flow|@jsx|eslint-disable(?!-))",
    re.DOTALL,
)


def lead_of(source: Source, start: int) -> int:
    """Where the comments begin that are directly above the offset."""
    lead = start
    while (end := source.before_space(lead)) and (comment := source.comment_at(end - 1)):
        if (
            source.line_at(lead) - source.line_at(end) > 1
            or not source.starts_line(comment.start_byte)
            or len(source.indent_at(comment.start_byte)) > len(source.indent_at(start))
            or source.language.is_prologue(comment)
        ):
            break
        lead = comment.start_byte
    if lead == source.after_space(0) and _ABOUT_THE_FILE.match(source.text, lead, start):
        return start
    return lead


def start_of(source: Source, node: Node) -> int:
    start, each = node.start_byte, node.prev_sibling
    while each and (each.type in source.language.prefixes or is_comment(each)):
        start = start if is_comment(each) else each.start_byte
        each = each.prev_sibling
    return start


def end_of(source: Source, node: Node) -> int:
    def is_its_own(part: Node) -> bool:
        """In code without semicolons, one that starts a line guards that line."""
        guards = part.type == ";" and source.starts_line(part.start_byte)
        return _is_code(part) and not (guards and not source.ends_line(part.end_byte))

    if (after := node.next_sibling) and after.type == ";" and is_its_own(after):
        return after.end_byte
    while last := next(filter(is_its_own, reversed(node.children)), None):
        node = last
    return source.end_of(node)


def may_overrun(source: Source, node: Node, end: int) -> bool:
    """After an unclosed bracket the parser runs on into the neighbours, which must not be lost."""
    took_outer_brace = len(source.indent_at(end - 1)) < len(source.indent_at(node.start_byte))
    return node.has_error or (source.root.has_error and took_outer_brace)


def end_by_indentation(source: Source, heading: Node, end: int) -> int:
    margin = len(source.indent_at(heading.start_byte))
    last = offset = source.line_end(heading.start_byte)
    while (start := source.after_space(offset)) < end:
        depth, comment = len(source.indent_at(start)) - margin, source.comment_at(start)
        offset = source.line_end(source.end_of(comment) if comment else start)
        goes_on = depth > 0 or (depth == 0 and source.text[start] in b")]}{")
        if not goes_on and comment:
            continue
        if not goes_on and _could_end(source, last, start) and not source.is_in_string(start):
            return last
        last = offset
    return end


def _could_end(source: Source, last: int, following: int) -> bool:
    return (
        not source.language.has_braces
        or source.line_at(following) > source.line_at(last) + 1
        or source.text[source.before_space(last) - 1] in b"};"
    )


def _is_code(node: Node) -> bool:
    return node.end_byte > node.start_byte and (node.is_error or not node.is_extra)


def tail_of(source: Source, start: int, end: int) -> int:
    tail = source.past_comments(end) if source.starts_line(start) else end
    while not source.language.has_braces and (
        (comment := source.comment_at(source.after_space(tail)))
        and len(source.indent_at(comment.start_byte)) > len(source.indent_at(start))
    ):
        tail = source.end_of(comment)
    return tail
