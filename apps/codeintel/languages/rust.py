from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from apps.codeintel.languages.base import (
    Binding,
    Declaration,
    Finder,
    Language,
    Need,
    When,
    ancestors,
    descendants,
    field,
    squeezed,
    statements,
    text_of,
)

if TYPE_CHECKING:
    from tree_sitter import Node

# A type of node, with its kind and the namespace that its name is in.
_DECLARED = {
    "function_item": ("function", ""),
    "function_signature_item": ("function", ""),
    "macro_definition": ("function", "macro"),
    "struct_item": ("class", "type"),
    "enum_item": ("class", "type"),
    "union_item": ("class", "type"),
    "trait_item": ("class", "type"),
    "type_item": ("class", "type"),
    "mod_item": ("namespace", "type"),
}
_CONDITIONAL = ("mod_item", "function_item", "impl_item", "use_declaration")
_PATHS = ("scoped_identifier", "scoped_type_identifier")


class Rust(Language):
    name = "Rust"
    suffixes = (".rs",)
    package = "tree_sitter_rust"

    declarations = (*_DECLARED, "impl_item")
    imports = ("use_declaration", "extern_crate_declaration")
    strings = ("string_literal", "raw_string_literal")
    identifiers = (
        "identifier",
        "type_identifier",
        "field_identifier",
        "shorthand_field_identifier",
    )
    prefixes = ("attribute_item",)
    calls = {"call_expression": "function", "macro_invocation": "macro"}

    def declaration(self, node: Node, within: Declaration | None) -> Declaration:
        if node.type == "impl_item":
            return _impl(node)
        kind, slot = _DECLARED[node.type]
        label, scope = "", None
        if within and within.kind in ("impl", "class") and kind == "function":
            kind = "method"
        if within and within.kind == "impl":
            # A type's methods share one scope, however many blocks they are written in.
            label, scope = within.label, within.node.parent
            slot += _implemented(within.node)
        body = node.child_by_field_name("body")
        return Declaration(
            kind=kind,
            path=(field(node, "name"),),
            node=node,
            name=node.child_by_field_name("name"),
            body=body if body and body.type != "ordered_field_declaration_list" else None,
            label=label,
            slot=slot + _conditions(node),
            scope=scope,
        )

    def bindings(self, statement: Node) -> Iterator[Binding]:
        if statement.type == "extern_crate_declaration":
            yield Binding(field(statement, "name"), "", field(statement, "alias"), statement)
        elif statement.type == "use_declaration":
            qualifier = text_of(next(descendants(statement, "visibility_modifier"), None))
            for each in _used(statement.child_by_field_name("argument"), ()):
                yield each._replace(qualifier=qualifier + _conditions(statement))

    def needs(self, find: Finder) -> Iterator[Need]:
        covered = 0
        for node in find((*self.imports, *_PATHS, "visibility_modifier")):
            if node.start_byte < covered:
                continue
            covered = node.end_byte
            if node.type in self.imports:
                yield from (_placed(each) for each in self.bindings(node))
            elif node.type in _PATHS and text_of(node)[:1].islower():
                yield from (_placed(each)._replace(is_implied=True) for each in _used(node, ()))

    def is_prologue(self, statement: Node) -> bool:
        is_inner_doc = statement.child_by_field_name("inner") is not None
        return is_inner_doc or statement.type in ("inner_attribute_item", "shebang")

    def constants(self, statement: Node) -> Iterator[str]:
        is_constant = statement.type in ("const_item", "static_item")
        if is_constant and field(statement, "name") != "_" and not _conditions(statement):
            yield field(statement, "name")

    def result(self, declaration: Declaration) -> Node | None:
        body = declaration.body
        if not body or body.type != "block" or not (written := statements(body)):
            return None
        last = written[-1]
        if text_of(last).endswith(";") or last.type.endswith("_item"):
            return None
        has_value = field(declaration.node, "return_type") or last.type != "expression_statement"
        return last if has_value else None


def _impl(node: Node) -> Declaration:
    defined = node.child_by_field_name("type")
    name = next(descendants(defined, "type_identifier", "primitive_type"), defined)
    trait = squeezed(field(node, "trait"))
    path, bracket, arguments = trait.partition("<")
    return Declaration(
        kind="impl",
        path=(text_of(name),),
        node=node,
        name=None,
        body=node.child_by_field_name("body"),
        label=path.rpartition("::")[2] + bracket + arguments,
        slot=_implemented(node) if trait else None,
    )


def _implemented(impl: Node) -> str:
    return squeezed(f"{field(impl, 'trait')}/{field(impl, 'type')}") + _conditions(impl)


def _conditions(node: Node) -> str:
    """Its `#[cfg(...)]` attributes. Items with different ones may share a name."""
    found, each = "", node.prev_named_sibling
    while each and (each.type == "attribute_item" or each.is_extra):
        if (attribute := squeezed(text_of(each))).startswith("#[cfg("):
            found += attribute
        each = each.prev_named_sibling
    return found


def _used(node: Node | None, above: tuple[str, ...]) -> Iterator[Binding]:
    if node is None:
        return
    if node.type == "use_list":
        for each in statements(node):
            yield from _used(each, above)
    elif node.type == "scoped_use_list":
        path = squeezed(field(node, "path")).split("::")
        yield from _used(node.child_by_field_name("list"), (*above, *path))
    else:
        written = field(node, "path") if node.type == "use_as_clause" else text_of(node)
        path = [*above, *squeezed(written).split("::")]
        *module, name = path[:-1] if path[1:] and path[-1] == "self" else path
        yield Binding("::".join(module), name, field(node, "alias"), node)


def _placed(binding: Binding) -> Need:
    """With its path as the top of the file would write it, out of any `mod name { }`."""
    items = [each for each in ancestors(binding.node) if each.type in _CONDITIONAL]
    inline = [field(each, "name") for each in reversed(items) if each.type == "mod_item"]
    path = binding.module.split("::")
    if inline and path[0] in ("self", "super"):
        while inline and path[:1] == ["super"]:
            inline, path = inline[:-1], path[1:]
        if path[:1] != ["super"]:
            path = ["self", *inline, *(each for each in path if each != "self")]
    is_for_tests = any("cfg(test)" in _conditions(each) for each in items)
    return Need(binding._replace(module="::".join(path)), When.TESTS if is_for_tests else When.LOAD)
