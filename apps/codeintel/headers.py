"""The top of a file: what must come first, and then its imports."""

import re
from dataclasses import replace

from apps.codeintel.extents import lead_of, start_of
from apps.codeintel.languages.base import Binding, is_comment, statements
from apps.codeintel.outlines import outline
from apps.codeintel.sources import Source


def prologue_end(source: Source) -> int:
    """Past the licence, docstring, directives and package clause, of those that it has."""
    end = 0
    for node in source.root.named_children:
        if source.language.is_prologue(node):
            end = source.end_of(node)
        elif not is_comment(node):
            return end or source.before_space(lead_of(source, start_of(source, node)))
    return end or source.before_space(len(source.text))


def imports_span(source: Source) -> tuple[int, int] | None:
    """From the first to the last of the imports that come before any entity."""
    start = prologue_end(source)
    end = min(
        (each.start for each in outline(source) if each.declaration.body), default=len(source.text)
    )
    found = [
        node
        for node in statements(source.root)
        if start <= node.start_byte < end and any(source.language.bindings(node))
    ]
    if not found:
        return None
    return lead_of(source, start_of(source, found[0])), source.end_of(found[-1])


def without_known_imports(source: Source, content: bytes) -> bytes:
    """The content, less whatever it imports that the file already does."""
    known = {
        binding.meaning
        for statement in statements(source.root)
        for binding in source.language.bindings(statement)
    }
    addition = replace(source, text=content)
    if addition.root.has_error:
        return content
    unwanted: list[tuple[int, int]] = []
    for statement in statements(addition.root):
        bindings = list(source.language.bindings(statement))
        repeats = [each for each in bindings if each.meaning in known]
        known.update(each.meaning for each in bindings)
        if repeats and repeats == bindings:
            end = addition.past_comments(addition.end_of(statement))
            unwanted.append((start_of(addition, statement), addition.after_space(end)))
        else:
            unwanted += (_with_separator(addition, each, repeats) for each in repeats)
    kept = len(content)
    for start, end in sorted(unwanted, reverse=True):
        content, kept = content[:start] + content[min(end, kept) :], start
    return content


def _with_separator(source: Source, binding: Binding, repeats: list[Binding]) -> tuple[int, int]:
    """With the comma after it, or the one before it if nothing that stays comes after it."""
    node, leaving = binding.node, [each.node for each in repeats]
    following = node.next_named_sibling
    while following in leaving and following:
        following = following.next_named_sibling
    comma = re.compile(rb"\s*,?\s*").match(source.text, node.end_byte)
    before = node.prev_sibling
    if not following and before and before.type == ",":
        return before.start_byte, node.end_byte
    return node.start_byte, comma.end() if comma else node.end_byte
