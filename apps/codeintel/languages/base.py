"""What each language says about its syntax tree."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node


@dataclass(frozen=True, kw_only=True)
class Declaration:
    kind: str
    path: tuple[str, ...]
    """Below the entity that encloses it. A Go method has two parts: its receiver and its name."""
    node: Node
    """All of it, with any `export` or decorators that the grammar puts around it."""
    name: Node | None
    body: Node | None
    label: str = ""
    """What tells it from its overloads, if anything better than a number does."""
    slot: str | None = ""
    """Two of one name, scope and slot are duplicates. With no slot, it may be repeated."""
    scope: Node | None = None
    """Where its name is bound, if that is not in the node's parent."""


class Binding(NamedTuple):
    """One thing that an import statement brings in."""

    module: str
    name: str
    alias: str
    node: Node
    qualifier: str = ""
    """Such as `type` or `pub`. With another one, it is not the same import."""

    @property
    def meaning(self) -> tuple[str, ...]:
        return self.module, self.name, self.alias, self.qualifier


class When(StrEnum):
    """When a file needs what it imports."""

    LOAD = "load"
    CALL = "call"
    TYPES = "types"
    TESTS = "tests"


class Need(NamedTuple):
    binding: Binding
    when: When = When.LOAD
    is_implied: bool = False
    """Code names it with no import statement, as Java can a class of its own package."""


Finder = Callable[[tuple[str, ...]], list["Node"]]
"""Gives a file's nodes of these types."""


class Fault(NamedTuple):
    line: int
    message: str


class Language(ABC):
    name: str
    suffixes: tuple[str, ...]
    package: str
    entry_point = "language"
    indent = b"    "
    has_braces = True
    run_ons: tuple[str, ...] = ()
    """The nodes that a line which starts with a bracket makes with the line above it."""
    top_level_gap = 1
    """The blank lines between two top-level entities."""

    # Types of node.
    declarations: tuple[str, ...]
    imports: tuple[str, ...]
    strings: tuple[str, ...]
    identifiers: tuple[str, ...]
    prefixes: tuple[str, ...] = ()
    """Decorators or attributes that the grammar puts beside their entity, and not in it."""
    calls: dict[str, str]
    """Each with the field that holds what is called."""

    @cached_property
    def grammar(self) -> tree_sitter.Language:
        import tree_sitter

        return tree_sitter.Language(getattr(import_module(self.package), self.entry_point)())

    @abstractmethod
    def declaration(self, node: Node, within: Declaration | None) -> Declaration | None:
        """The entity that the node declares, if it declares one."""

    @abstractmethod
    def bindings(self, statement: Node) -> Iterator[Binding]:
        """What a statement imports. Nothing, if it is no import."""

    @abstractmethod
    def is_prologue(self, statement: Node) -> bool:
        """Whether it must stay first in its body or file, as a docstring must."""

    def needs(self, find: Finder) -> Iterator[Need]:
        """All that a file takes from other modules, wherever in it that is written."""
        return (Need(each) for statement in find(self.imports) for each in self.bindings(statement))

    def constants(self, statement: Node) -> Iterator[str]:
        """The names that a top-level statement binds, and that no other may bind again."""
        return iter(())

    def result(self, declaration: Declaration) -> Node | None:
        """The expression that ends a body and is its value. Nothing can follow it."""
        return None

    def encoding(self, source: bytes) -> str:
        return "utf-8"

    def simplified(self, text: bytes) -> bytes:
        """The same code at the same offsets, without what the grammar is known to misread."""
        return text

    def compiler_fault(self, text: bytes) -> Fault | None:
        """The first complaint of the language's own compiler, where one is at hand."""
        return None


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def field(node: Node, name: str) -> str:
    return text_of(node.child_by_field_name(name))


def squeezed(text: str) -> str:
    return "".join(text.split())


def is_comment(node: Node) -> bool:
    return node.type.endswith("comment")


def statements(node: Node) -> list[Node]:
    return [child for child in node.named_children if not child.is_extra or child.is_error]


def ancestors(node: Node) -> Iterator[Node]:
    """The nearest first."""
    while parent := node.parent:
        yield (node := parent)


def descendants(node: Node | None, *types: str) -> Iterator[Node]:
    """The outermost nodes of these types, in the order in which they are written."""
    waiting = [node] if node else []
    while waiting:
        if (each := waiting.pop()).type in types:
            yield each
        else:
            waiting += reversed(each.children)
