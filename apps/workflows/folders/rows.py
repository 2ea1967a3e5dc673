"""A card or a profile as YAML. Its keys are its model's fields, as they are in the API."""

import io
import json
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db import models
from pydantic import ConfigDict, create_model
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString

from apps.workflows.folders.documents import Document
from apps.workflows.language.mistakes import BadFile, suggest
from apps.workflows.language.reading import read
from apps.workflows.language.shapes import Shape
from apps.workflows.language.source import Source

M = TypeVar("M", bound=models.Model)
Fields = dict[str, Any]

_TYPES: dict[type, Any] = {
    models.BooleanField: bool,
    models.DecimalField: Decimal,
    models.IntegerField: int,
    models.JSONField: list[Any],
}


class Row(Shape):
    model_config = ConfigDict(alias_generator=None)


def _columns(model: type[models.Model]) -> list[Any]:
    return [each for each in model._meta.fields if each.editable and not each.is_relation]


@cache
def _shape_of(model: type[models.Model], references: tuple[str, ...]) -> type[Row]:
    keys: dict[str, Any] = dict.fromkeys(references, (str, ""))
    for column in _columns(model):
        kind = next((kind for base, kind in _TYPES.items() if isinstance(column, base)), str)
        is_optional = column.blank or column.has_default() or column.name == "name"
        keys[column.name] = (kind, column.get_default() if is_optional else ...)
    return create_model(model.__name__, __base__=Row, **keys)


def row_in(document: Document, model: type[M], *references: str) -> tuple[M, Fields]:
    """An unsaved row, and the names that the file gives for `references`. Notes its mistakes."""
    if not (document.is_a_mapping or document.is_sound):
        return model(name=document.name), {}
    written, _ = read(document.source, _shape_of(model, references), document.source.data, ())
    fields = vars(written) | {"name": document.name}
    named = {name: fields.pop(name, "") for name in references}
    row = model(**fields)
    for column in _columns(model):
        if column.name in fields:
            _check(document, column, row)
    return row, named


def _check(document: Document, column: Any, row: models.Model) -> None:
    try:
        row.clean_fields(exclude=[each.name for each in row._meta.fields if each is not column])
    except ValidationError as error:
        message, advice = f"`{column.name}`: {' '.join(error.messages).rstrip('.')}.", "Correct it."
        if column.choices:
            choices = [value for value, _ in column.choices]
            advice = suggest(str(getattr(row, column.name)), choices)
        document.report((column.name,), "invalid_value", message, advice)


def fields_of(row: models.Model) -> Fields:
    """Those that are not at their default."""
    columns = _columns(type(row))
    return {c.name: value for c in columns if (value := getattr(row, c.name)) != c.get_default()}


def copy_fields(row: models.Model, *, to: M) -> M:
    for column in _columns(type(row)):
        setattr(to, column.name, getattr(row, column.name))
    return to


def as_yaml(fields: Fields) -> str:
    """Long text comes last, where it hides no setting."""
    in_order = sorted(fields, key=lambda key: "\n" in str(fields[key]))
    return "".join(_entry(key, fields[key]) for key in in_order)


def _entry(key: str, value: Any) -> str:
    """In block style if that reads back the same, which it does not for every text."""
    value = json.loads(json.dumps(value, default=_as_number))
    yaml, text = YAML(), io.StringIO()
    yaml.width = 10_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump({key: _in_blocks(value)}, text)
    with suppress(BadFile):
        if not text.getvalue().endswith("\n...\n") and Source(text.getvalue()).data == {key: value}:
            return text.getvalue()
    return f"{json.dumps(key)}: {json.dumps(value)}\n"


def _as_number(amount: Decimal) -> float | int:
    return int(amount) if amount == int(amount) else float(amount)


def _in_blocks(value: Any) -> Any:
    match value:
        case str() if "\n" in value:
            return LiteralScalarString(value)
        case list():
            return [_in_blocks(each) for each in value]
        case dict():
            return {key: _in_blocks(each) for key, each in value.items()}
    return value
