"""The types of settings, outputs and expressions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from pydantic import BaseModel

from apps.workflows.language.mistakes import suggest

_MAX_DEPTH = 6
_MAX_SIZE = 500
_KINDS = {"array": "list"}
_ZEROS = {"string": "", "text": "", "integer": 0, "number": 0.0, "boolean": False}


@dataclass(frozen=True)
class Type:
    kind: str
    """As a port names it; or `text`, which takes any value and writes it out."""
    items: "Type | None" = None
    """Of a list. In an object, of the keys that `fields` lacks: None if there can be none."""
    fields: Mapping[str, "Type"] = field(default_factory=dict)
    optional: frozenset[str] = frozenset()
    choices: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{'an' if self.kind[0] in 'aeiou' else 'a'} {self.kind}"

    @cached_property
    def size(self) -> int:
        """Deeper parts count for more, so that this bounds the depth as well."""
        parts = [*self.fields.values(), *filter(None, [self.items])]
        return 1 + sum(each.size for each in parts) + max((each.size for each in parts), default=0)

    def bounded(self) -> "Type":
        """Steps that hold each other's whole outputs could make a type of any size."""
        return self if self.size <= _MAX_SIZE else Type(self.kind, items=ANY)

    def zero(self) -> Any:
        """What stands for an output that a step ended without."""
        if self.kind == "object":
            return {name: each.zero() for name, each in self.fields.items()}
        return [] if self.kind == "list" else _ZEROS.get(self.kind)

    def misfits(self, wanted: "Type", name: str) -> Iterator[tuple[str, str]]:
        """Why a value of this type may not do, and what to do about it."""
        if "any" in (self.kind, wanted.kind) or wanted.kind == "text":
            return
        if self.kind != wanted.kind and (self.kind, wanted.kind) != ("integer", "number"):
            yield f"`{name}` takes {wanted}, and this is {self}.", f"Give it {wanted}."
        elif self.kind == "list":
            yield from (self.items or ANY).misfits(wanted.items or ANY, f"{name}[]")
        elif self.kind == "object":
            yield from self._misfit_fields(wanted, name)
        elif wanted.choices:
            for choice in sorted(set(self.choices) - set(wanted.choices)):
                yield f"`{name}` cannot be `{choice}`.", suggest(choice, wanted.choices)

    def _misfit_fields(self, wanted: "Type", name: str) -> Iterator[tuple[str, str]]:
        for key, given in self.fields.items():
            if (expected := wanted.fields.get(key, wanted.items)) is None:
                yield f"`{name}` has no `{key}`.", suggest(key, wanted.fields)
            else:
                yield from given.misfits(expected, f"{name}.{key}")
        for key in wanted.fields:
            if key not in self.fields and key not in wanted.optional and self.items is None:
                yield f"`{name}.{key}` is missing.", f"Give it {wanted.fields[key]}."


ANY, NULL, TEXT = Type("any"), Type("null"), Type("text")
STRING, INTEGER, NUMBER, BOOLEAN = Type("string"), Type("integer"), Type("number"), Type("boolean")
ANY_OBJECT = Type("object", items=ANY)


def record(**fields: Type) -> Type:
    return Type("object", fields=fields)


def common(*types: Type) -> Type:
    """What is certain of a value that has one of these types."""
    if not types or any(each.kind != types[0].kind for each in types):
        return ANY
    if types[0].kind == "string" and all(each.choices for each in types):
        return Type("string", choices=tuple({c: 0 for each in types for c in each.choices}))
    items = [each.items for each in types if each.items]
    names = {name: 0 for each in types for name in each.fields}
    return Type(
        types[0].kind,
        items=common(*items) if items else None,
        fields={n: common(*(each.fields[n] for each in types if n in each.fields)) for n in names},
        optional=frozenset(
            n for n in names if any(n not in each.fields or n in each.optional for each in types)
        ),
    )


@cache
def taken_by(model: type[BaseModel]) -> Type:
    schema = model.model_json_schema()
    return _from_schema(schema, schema.get("$defs", {}), depth=0, is_whole=False)


@cache
def given_by(model: type[BaseModel]) -> Type:
    schema = model.model_json_schema(by_alias=False, mode="serialization")
    return _from_schema(schema, schema.get("$defs", {}), depth=0, is_whole=True)


def _from_schema(schema: Any, known: dict[str, Any], *, depth: int, is_whole: bool) -> Type:
    def inner(part: Any) -> Type:
        return _from_schema(part, known, depth=depth + 1, is_whole=is_whole)

    if not isinstance(schema, dict) or depth > _MAX_DEPTH:
        return ANY
    if "$ref" in schema:
        schema = known[schema["$ref"].rpartition("/")[2]]
    if "anyOf" in schema:
        options = [each for each in schema["anyOf"] if is_whole or each.get("type") != "null"]
        return inner(options[0]) if len(options) == 1 else ANY
    match kind := _KINDS.get(schema.get("type", ""), schema.get("type", "any")):
        case "string" if schema.get("format") == "text":
            return TEXT
        case "string":
            choices = schema.get("enum", [schema["const"]] if "const" in schema else [])
            return Type(kind, choices=tuple(choices))
        case "list":
            return Type(kind, items=inner(schema.get("items")))
        case "object":
            fields = {name: inner(each) for name, each in schema.get("properties", {}).items()}
            others = schema.get("additionalProperties", "properties" not in schema)
            others = next(iter(schema.get("patternProperties", {}).values()), others)
            optional = () if is_whole else fields.keys() - schema.get("required", [])
            return Type(
                kind, None if others is False else inner(others), fields, frozenset(optional)
            )
    return Type(kind)
