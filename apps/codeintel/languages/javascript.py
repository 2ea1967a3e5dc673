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
    statements,
    text_of,
)

if TYPE_CHECKING:
    from tree_sitter import Node

_FUNCTIONS = ("arrow_function", "function_expression", "generator_function")
_RUN_LATER = {*_FUNCTIONS, "function_declaration", "generator_function_declaration"}
_RUN_LATER |= {"method_definition"}
_VARIABLES = ("lexical_declaration", "variable_declaration")
_WRAPPERS = ("export_statement", "ambient_declaration", "expression_statement", *_VARIABLES)
_CASTS = ("parenthesized_expression", "as_expression", "satisfies_expression")

# A type of node that declares a name, with its kind and its slot.
_DECLARED: dict[str, tuple[str, str | None]] = {
    "function_declaration": ("function", ""),
    "generator_function_declaration": ("function", ""),
    "function_signature": ("function", None),
    "class_declaration": ("class", ""),
    "abstract_class_declaration": ("class", ""),
    "enum_declaration": ("class", ""),
    "interface_declaration": ("class", "type"),
    "type_alias_declaration": ("class", "type"),
    "internal_module": ("namespace", None),
    "module": ("namespace", None),
    "method_definition": ("method", ""),
    "method_signature": ("method", None),
    "abstract_method_signature": ("method", None),
}
# A type of node that gives a name to a value, with the fields that hold the two.
_ASSIGNED = {
    "variable_declarator": ("name", "value"),
    "field_definition": ("property", "value"),
    "public_field_definition": ("name", "value"),
    "pair": ("key", "value"),
    "assignment_expression": ("left", "right"),
    "export_statement": ("name", "value"),
}


class JavaScript(Language):
    name = "JavaScript"
    run_ons = ("call_expression", "subscript_expression")
    suffixes: tuple[str, ...] = (".js", ".jsx", ".mjs", ".cjs")
    package = "tree_sitter_javascript"
    indent = b"  "

    declarations = (*_DECLARED, *_ASSIGNED)
    imports = ("import_statement", "variable_declarator")
    strings = ("string", "template_string", "template_literal_type")
    identifiers = (
        "identifier",
        "type_identifier",
        "property_identifier",
        "private_property_identifier",
        "shorthand_property_identifier",
        "shorthand_property_identifier_pattern",
    )
    prefixes = ("decorator",)
    calls = {"call_expression": "function", "new_expression": "constructor"}

    def declaration(self, node: Node, within: Declaration | None) -> Declaration | None:
        if node.type in _DECLARED:
            kind, slot = _DECLARED[node.type]
            value: Node | None = node
        elif value := _callable(node):
            kind, slot = "class" if value.type == "class" else "function", ""
        if not value or (path := _path(node)) is None:
            return None
        is_member = node.type == "pair" or node.type.endswith("field_definition")
        if kind == "function" and (is_member or ".prototype." in field(node, "left")):
            kind = "method"
        label = "-".join(_modifiers(node))
        body = value.child_by_field_name("body") or value.child_by_field_name("value")
        is_alias = node.type == "type_alias_declaration"
        return Declaration(
            kind=kind,
            path=path,
            node=_whole(node),
            name=_name(node),
            body=None if is_alias and body and body.type != "object_type" else body,
            label=label,
            slot=None if slot is None or node.type == "assignment_expression" else slot + label,
        )

    def bindings(self, statement: Node) -> Iterator[Binding]:
        if statement.type in (*_VARIABLES, "variable_declarator"):
            yield from _required(statement)
        elif statement.type == "import_statement":
            module = text_of(next(descendants(statement, "string"), None))[1:-1]
            parts = list(
                descendants(statement, "import_specifier", "namespace_import", "identifier")
            )
            for each in parts:
                if each.type == "import_specifier":
                    words = {word.type for word in (*statement.children, *each.children)}
                    name, alias = field(each, "name"), field(each, "alias")
                    yield Binding(module, name, alias, each, "type" if "type" in words else "")
                elif each.type == "namespace_import":
                    yield Binding(module, "*", text_of(each.named_child(0)), each)
                else:
                    yield Binding(module, "default", text_of(each), each)
            if not parts:
                yield Binding(module, "", "", statement)

    def needs(self, find: Finder) -> Iterator[Need]:
        for node in find(("import_statement", "export_statement", "call_expression")):
            if node.type == "call_expression":
                yield from _loaded(node)
                continue
            bindings = self.bindings(node) if node.type == "import_statement" else _passed_on(node)
            for each in bindings:
                words = {word.type for word in (*node.children, *each.node.children)}
                yield Need(each, When.TYPES if "type" in words else When.LOAD)

    def is_prologue(self, statement: Node) -> bool:
        parts = [each.type for each in statements(statement)]
        is_directive = statement.type == "expression_statement" and parts == ["string"]
        return is_directive or statement.type == "hash_bang_line"

    def constants(self, statement: Node) -> Iterator[str]:
        if statement.type == "import_statement":
            yield from filter(None, (each.alias or each.name for each in self.bindings(statement)))
        declared = statement.child_by_field_name("declaration") or statement
        if declared.type == "lexical_declaration":
            for each in statements(declared):
                if field(each, "name").replace("$", "_").isidentifier() and not _callable(each):
                    yield field(each, "name")


class TypeScript(JavaScript):
    name = "TypeScript"
    suffixes: tuple[str, ...] = (".ts", ".mts", ".cts")
    package = "tree_sitter_typescript"
    entry_point = "language_typescript"


class Tsx(TypeScript):
    name = "TSX"
    suffixes = (".tsx",)
    entry_point = "language_tsx"


def _name(node: Node) -> Node | None:
    return node.child_by_field_name(_ASSIGNED.get(node.type, ("name",))[0])


def _callable(node: Node) -> Node | None:
    """The function or class that is given a name here, even through `memo(...)` and its like."""
    value = node.child_by_field_name(_ASSIGNED[node.type][1]) if node.type in _ASSIGNED else None
    name = text_of(_name(node))
    is_component = name[:1].isupper() and not name.isupper()
    while value and value.type not in (*_FUNCTIONS, "class"):
        if value.type in _CASTS:
            value = value.named_child(0)
        elif value.type == "call_expression" and is_component:
            arguments = value.child_by_field_name("arguments")
            value = next(iter(arguments.named_children), None) if arguments else None
        else:
            return None
    return value


def _path(node: Node) -> tuple[str, ...] | None:
    """With the names of the objects that it is a member of. None, if one of them has no name."""
    name, holder = _name(node), node.parent
    if node.type == "export_statement":
        return (field(node.child_by_field_name("value") or node, "name") or "default",)
    if not name or not holder:
        return None
    if node.type == "assignment_expression":
        parts = [part for part in text_of(name).split(".") if part not in ("prototype", "this")]
        is_plain = all(part.replace("$", "_").isidentifier() for part in parts)
        return tuple(parts) if is_plain and holder.type == "expression_statement" else None
    path = text_of(name).split(".") if name.type == "nested_identifier" else [text_of(name)]
    path = [part.strip("\"'") for part in path]
    if holder.type == "object":
        owner = holder.parent
        while owner and owner.type in _CASTS:
            owner = owner.parent
        above = _path(owner) if owner and owner.type in _ASSIGNED else None
        return None if above is None else (*above, *path)
    if holder.type == "object_type" and holder.parent:
        return tuple(path) if holder.parent.type == "type_alias_declaration" else None
    return tuple(path)


def _whole(node: Node) -> Node:
    while (parent := node.parent) and parent.type in _WRAPPERS:
        if parent.type in _VARIABLES and len(statements(parent)) > 1:
            break
        node = parent
    return node


def _modifiers(node: Node) -> Iterator[str]:
    labels = {"static": "static", "static get": "static-getter", "get": "getter", "set": "setter"}
    return (labels[each.type] for each in node.children if each.type in labels)


def _required(statement: Node) -> Iterator[Binding]:
    for each in descendants(statement, "variable_declarator"):
        call, name = each.child_by_field_name("value"), each.child_by_field_name("name")
        if call and name and field(call, "function") == "require":
            module = text_of(next(descendants(call, "string"), None))[1:-1]
            if name.type != "object_pattern":
                yield Binding(module, "", text_of(name), each)
                continue
            for part in statements(name):
                yield Binding(
                    module, field(part, "key") or text_of(part), field(part, "value"), part
                )


def _passed_on(export: Node) -> Iterator[Binding]:
    if module := field(export, "source")[1:-1]:
        named = list(descendants(export, "export_specifier"))
        for each in named or [export]:
            yield Binding(module, field(each, "name") or "*", field(each, "alias"), each)


def _loaded(call: Node) -> Iterator[Need]:
    """By `require` or `import()`, with a name that is written out."""
    called, arguments = map(call.child_by_field_name, ("function", "arguments"))
    if not (called and arguments and called.type in ("identifier", "import")):
        return
    first = next(iter(statements(arguments)), None)
    if text_of(called) not in ("require", "import") or not first or first.type != "string":
        return
    around = {each.type for each in ancestors(call)}
    when = When.CALL if called.type == "import" or around & _RUN_LATER else When.LOAD
    if around & {"type_annotation", "type_alias_declaration", "type_query"}:
        when = When.TYPES
    holder = call.parent
    named = list(_required(holder)) if holder and holder.type == "variable_declarator" else []
    for each in named or [Binding(text_of(first)[1:-1], "", "", call)]:
        yield Need(each, when)
