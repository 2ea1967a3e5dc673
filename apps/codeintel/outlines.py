"""Where each entity of a source is, and what it is called."""

from __future__ import annotations

import hashlib
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache

from apps.codeintel import extents, names
from apps.codeintel.errors import EditRefused
from apps.codeintel.languages.base import Declaration
from apps.codeintel.names import Name
from apps.codeintel.sources import Source

MAX_NESTING = 50
_MAX_CANDIDATES = 20


@dataclass(eq=False)
class Definition:
    """Its offsets come in this order: lead, start, end, tail."""

    name: Name
    declaration: Declaration
    parent: Definition | None
    lead: int
    """With the comments attached above it."""
    start: int
    """With its decorators."""
    end: int
    tail: int
    """With the comments that finish it."""
    is_cut_short: bool
    """Whether a syntax error made the parser take more for it than its indentation allows."""
    children: list[Definition] = field(default_factory=list)

    def version(self, source: Source) -> str:
        return digest(source.text[self.lead : self.tail])


def digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:12]


@lru_cache(maxsize=4)
def outline(source: Source) -> list[Definition]:
    found: list[Definition] = []
    around: list[Definition] = []
    for node in source.nodes(source.language.declarations):
        while around and around[-1].end <= node.start_byte:
            around.pop()
        parent = around[-1] if around else None
        declaration = source.language.declaration(node, parent.declaration if parent else None)
        if not declaration or not declaration.path or not all(declaration.path):
            continue
        definition = _defined(source, declaration, parent)
        if len(definition.name.path) > MAX_NESTING:
            message = f"{source.path} nests entities over {MAX_NESTING} deep. Edit it as text."
            raise EditRefused("too_deep", message)
        if parent:
            parent.children.append(definition)
        found.append(definition)
        around.append(definition)
    _tell_overloads_apart(found)
    return found


def resolve(source: Source, name: str) -> Definition:
    wanted, definitions = names.parsed(name), outline(source)
    matches = [each for each in definitions if each.name[:2] == wanted[:2]]
    if wanted.selector:
        matches = [
            each
            for number, each in enumerate(matches, 1)
            if wanted.selector in (str(number), each.declaration.label)
        ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        message = f"{name} is defined {len(matches)} times in {source.path}. Name one of: "
        raise EditRefused("ambiguous_entity", message + _listed(source, matches))
    message = f"There is no {name} in {source.path}. "
    if not definitions:
        raise EditRefused("missing_entity", f"{message}It has none yet: insert into `module`.")
    nearest = _nearest(wanted, definitions)
    raise EditRefused("missing_entity", f"{message}It has: {_listed(source, nearest)}")


def _defined(source: Source, declaration: Declaration, parent: Definition | None) -> Definition:
    path = tuple(re.sub(r"[\s.@]", "_", part) for part in declaration.path)
    start = extents.start_of(source, declaration.node)
    end = parsed_end = extents.end_of(source, declaration.node)
    if extents.may_overrun(source, declaration.node, end):
        end = extents.end_by_indentation(source, declaration.name or declaration.node, end)
    return Definition(
        name=Name(declaration.kind, (parent.name.path if parent else ()) + path),
        declaration=declaration,
        parent=parent,
        lead=extents.lead_of(source, start),
        start=start,
        end=end,
        tail=extents.tail_of(source, start, end),
        is_cut_short=end < parsed_end,
    )


def _tell_overloads_apart(definitions: list[Definition]) -> None:
    namesakes = defaultdict(list)
    for each in definitions:
        namesakes[each.name].append(each)
    for overloads in (each for each in namesakes.values() if len(each) > 1):
        labels = Counter(each.declaration.label for each in overloads)
        for number, each in enumerate(overloads, 1):
            label = each.declaration.label
            selector = label if label and labels[label] == 1 else str(number)
            each.name = each.name._replace(selector=selector)


def _nearest(wanted: Name, definitions: list[Definition]) -> list[Definition]:
    close = get_close_matches(wanted.path[-1], {each.name.path[-1] for each in definitions}, n=5)
    ranks = {name: rank for rank, name in enumerate(close)}
    return sorted(definitions, key=lambda each: ranks.get(each.name.path[-1], len(ranks)))


def _listed(source: Source, definitions: list[Definition]) -> str:
    shown = [f"{each.name} (line {source.line_at(each.start)})" for each in definitions]
    if (more := len(shown) - _MAX_CANDIDATES) > 0:
        shown[_MAX_CANDIDATES:] = [f"and {more} more"]
    return f"{', '.join(shown)}."
