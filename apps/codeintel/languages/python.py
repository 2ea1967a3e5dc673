from __future__ import annotations

import re
import tokenize
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import TYPE_CHECKING

from apps.codeintel.languages.base import (
    Binding,
    Declaration,
    Fault,
    Finder,
    Language,
    Need,
    When,
    ancestors,
    field,
    squeezed,
    statements,
    text_of,
)

if TYPE_CHECKING:
    from tree_sitter import Node

# A decorator's last name, and the label and slot that it gives.
_OVERLOADS = {
    "property": ("getter", ""),
    "cached_property": ("getter", ""),
    "getter": ("getter", "getter"),
    "setter": ("setter", "setter"),
    "deleter": ("deleter", "deleter"),
    "expression": ("expression", "expression"),
    "overload": ("", None),
    "register": ("", None),
}


class Python(Language):
    name = "Python"
    suffixes = (".py", ".pyi", ".pyw")
    package = "tree_sitter_python"
    has_braces = False
    top_level_gap = 2

    declarations = ("function_definition", "class_definition")
    imports = ("import_statement", "import_from_statement", "future_import_statement")
    strings = ("string",)
    identifiers = ("identifier",)
    calls = {"call": "function"}

    def declaration(self, node: Node, within: Declaration | None) -> Declaration:
        whole = node.parent if node.parent and node.parent.type == "decorated_definition" else node
        name = unicodedata.normalize("NFKC", field(node, "name"))
        kind = "method" if within and within.kind == "class" else "function"
        label, slot = _overload(whole)
        return Declaration(
            kind="class" if node.type == "class_definition" else kind,
            path=(name,),
            node=whole,
            name=node.child_by_field_name("name"),
            body=node.child_by_field_name("body"),
            label=label,
            slot=None if name == "_" else slot,
        )

    def bindings(self, statement: Node) -> Iterator[Binding]:
        if statement.type not in self.imports:
            return
        module = squeezed(field(statement, "module_name")) or "__future__"
        stars = [each for each in statement.children if each.type == "wildcard_import"]
        for each in statement.children_by_field_name("name") + stars:
            name, alias = field(each, "name") or text_of(each), field(each, "alias")
            if statement.type == "import_statement":
                yield Binding(name, "", alias, each)
            else:
                yield Binding(module, name, alias, each)

    def needs(self, find: Finder) -> Iterator[Need]:
        for statement in find(self.imports):
            when = _when(statement)
            yield from (Need(each, when) for each in self.bindings(statement))

    def is_prologue(self, statement: Node) -> bool:
        if statement.type == "future_import_statement":
            return True
        parts = [each.type for each in statements(statement)]
        return (
            statement.type == "expression_statement"
            and parts in (["string"], ["concatenated_string"])
            and statement.parent is not None
            and statements(statement.parent)[0] == statement
        )

    def constants(self, statement: Node) -> Iterator[str]:
        for each in statement.children if statement.type == "expression_statement" else ():
            name, value = field(each, "left"), field(each, "right")
            is_constant = each.type == "assignment" and name.isidentifier() and name.isupper()
            if is_constant and value and name not in re.findall(r"\w+", value):
                yield name

    def encoding(self, source: bytes) -> str:
        # Only the declaration is wanted here, so other bytes must not fail the search for it.
        lines = (line.decode("ascii", "ignore").encode() for line in source.splitlines(True))
        return tokenize.detect_encoding(lambda: next(lines, b""))[0]

    def simplified(self, text: bytes) -> bytes:
        """The grammar can take an outdented line within brackets for the end of a block."""
        lines = re.sub(rb"[\x80-\xff]", b"x", text).decode().split("\n")
        starts = [0, *accumulate(len(line) + 1 for line in lines)]
        joined, depth = bytearray(text), 0
        with suppress(tokenize.TokenError, SyntaxError):
            for token in tokenize.generate_tokens((f"{line}\n" for line in lines).__next__):
                if token.type == tokenize.OP:
                    depth += (token.string in "([{") - (token.string in ")]}")
                elif depth > 0 and token.type in (tokenize.NL, tokenize.COMMENT):
                    start = starts[token.start[0] - 1] + token.start[1]
                    joined[start : start + len(token.string)] = b" " * len(token.string)
        return bytes(joined)

    def compiler_fault(self, text: bytes) -> Fault | None:
        try:
            with warnings.catch_warnings(action="ignore"):
                compile(text.decode(errors="replace"), "<edited>", "exec", dont_inherit=True)
        except SyntaxError as error:
            return Fault(error.lineno or 1, error.msg)
        except (ValueError, RecursionError, MemoryError) as error:
            return Fault(1, str(error) or "it is nested too deeply")
        return None


def _when(statement: Node) -> When:
    when = When.LOAD
    for block in ancestors(statement):
        if block.type != "block" or not (owner := block.parent):
            continue
        condition = squeezed(field(owner, "condition")).strip("()")
        if re.fullmatch(r"(\w+\.)?TYPE_CHECKING", condition):
            return When.TYPES
        if owner.type == "function_definition" or re.fullmatch("__name__==.__main__.", condition):
            when = When.CALL
    return when


def _overload(whole: Node) -> tuple[str, str | None]:
    for decorator in (each for each in whole.children if each.type == "decorator"):
        called = text_of(decorator.named_child(0)).partition("(")[0]
        if overload := _OVERLOADS.get(called.rpartition(".")[2]):
            # `@admin.register(Model)` on a class is not single dispatch.
            return overload if whole.children[-1].type == "function_definition" else ("", "")
    return "", ""
