from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from apps.codeintel.languages.base import (
    Binding,
    Declaration,
    Language,
    descendants,
    field,
    text_of,
)

if TYPE_CHECKING:
    from tree_sitter import Node


class Go(Language):
    name = "Go"
    suffixes = (".go",)
    package = "tree_sitter_go"
    indent = b"\t"

    declarations = (
        "function_declaration",
        "method_declaration",
        "method_elem",
        "type_spec",
        "type_alias",
    )
    imports = ("import_declaration",)
    strings = ("raw_string_literal", "interpreted_string_literal")
    identifiers = ("identifier", "type_identifier", "field_identifier", "package_identifier")
    calls = {"call_expression": "function"}

    def declaration(self, node: Node, within: Declaration | None) -> Declaration | None:
        name = field(node, "name")
        kind, whole, body = "method", node, node.child_by_field_name("body")
        path: tuple[str, ...] = (name,)
        match node.type:
            case "function_declaration":
                kind = "function"
            case "method_declaration":
                receiver = descendants(node.child_by_field_name("receiver"), "type_identifier")
                path = (text_of(next(receiver, None)), name)
            case "method_elem":
                if not within or within.body != node.parent:
                    return None
            case _:
                kind, body = "class", _members(node.child_by_field_name("type"))
                if node.parent and node.parent.children[-1] == node:  # Not in `type ( ... )`.
                    whole = node.parent
        return Declaration(
            kind=kind,
            path=path,
            node=whole,
            name=node.child_by_field_name("name"),
            body=body,
            slot=None if name == "_" or path == ("init",) else "",
        )

    def bindings(self, statement: Node) -> Iterator[Binding]:
        if statement.type in self.imports:
            for each in descendants(statement, "import_spec"):
                yield Binding(field(each, "path")[1:-1], "", field(each, "name"), each)

    def is_prologue(self, statement: Node) -> bool:
        return statement.type == "package_clause"

    def constants(self, statement: Node) -> Iterator[str]:
        if statement.type in ("const_declaration", "var_declaration"):
            for each in descendants(statement, "const_spec", "var_spec"):
                names = map(text_of, each.children_by_field_name("name"))
                yield from (name for name in names if name not in ("_", ","))


def _members(defined: Node | None) -> Node | None:
    if defined and defined.type == "struct_type":
        return defined.children[-1]
    return defined if defined and defined.type == "interface_type" else None
