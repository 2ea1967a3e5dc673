from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from apps.codeintel.languages.base import (
    Binding,
    Declaration,
    Finder,
    Language,
    Need,
    field,
    squeezed,
    statements,
    text_of,
)

if TYPE_CHECKING:
    from tree_sitter import Node

_TYPES = (
    "class_declaration",
    "interface_declaration",
    "enum_declaration",
    "record_declaration",
    "annotation_type_declaration",
)
_METHODS = (
    "method_declaration",
    "constructor_declaration",
    "compact_constructor_declaration",
    "annotation_type_element_declaration",
)


class Java(Language):
    name = "Java"
    suffixes = (".java",)
    package = "tree_sitter_java"

    declarations = (*_TYPES, *_METHODS)
    imports = ("import_declaration",)
    strings = ("string_literal",)
    identifiers = ("identifier", "type_identifier")
    calls = {"method_invocation": "name", "object_creation_expression": "type"}

    def declaration(self, node: Node, within: Declaration | None) -> Declaration:
        is_type = node.type in _TYPES
        label = "" if is_type else f"({','.join(_parameter_types(node))})"
        is_compact = node.type == "compact_constructor_declaration"
        return Declaration(
            kind="class" if is_type else "method",
            path=(field(node, "name"),),
            node=node,
            name=node.child_by_field_name("name"),
            body=node.child_by_field_name("body"),
            label="compact" if is_compact else label,
            slot="compact" if is_compact else label.replace("...", "[]"),
        )

    def bindings(self, statement: Node) -> Iterator[Binding]:
        if statement.type in self.imports:
            path = ".".join(squeezed(text_of(each)) for each in statements(statement))
            module, _, name = path.rpartition(".")
            yield Binding(module, name, "", statement)

    def needs(self, find: Finder) -> Iterator[Need]:
        """A name that is not imported may be a class of this package, or of one with a `*`."""
        imported = list(super().needs(find))
        yield from imported
        own = [statements(each)[-1:] for each in find(("package_declaration",))]
        packages = [squeezed(text_of(name)) for each in own for name in each] or [""]
        packages += [each.binding.module for each in imported if each.binding.name == "*"]
        known = {each.binding.name for each in imported}
        known |= {field(each, "name") for each in find(_TYPES)}
        covered = 0
        for node in find((*self.imports, *self.identifiers, "scoped_type_identifier")):
            if node.start_byte < covered:
                continue
            covered, written = node.end_byte, squeezed(text_of(node))
            name, (module, _, last) = written.partition(".")[0], written.rpartition(".")
            if node.type == "scoped_type_identifier" and name.islower():
                yield Need(Binding(module, last, "", node), is_implied=True)
            elif name[:1].isupper() and name not in known:
                known.add(name)
                yield from (
                    Need(Binding(each, name, "", node), is_implied=True) for each in packages
                )

    def is_prologue(self, statement: Node) -> bool:
        return statement.type in ("package_declaration", "explicit_constructor_invocation")


def _parameter_types(method: Node) -> Iterator[str]:
    """Erased, as the compiler compares them: `List<String>` is `List`."""
    parameters = method.child_by_field_name("parameters")
    for each in statements(parameters) if parameters else ():
        if each.type == "formal_parameter":
            written = field(each, "type") + field(each, "dimensions")
        elif each.type == "spread_parameter":
            parts = (part for part in statements(each) if part.type != "modifiers")
            written = f"{text_of(next(parts, None))}..."
        else:
            continue
        yield re.sub(r"<.*>", "", squeezed(written))
