"""Turning Django's and pydantic's findings into one readable line."""

import json
from collections.abc import Callable, Collection
from functools import cache
from typing import Any, TypeVar

import pydantic
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db.models import Model

from apps.core.errors import Invalid

T = TypeVar("T")

adapter_for: Callable[[Any], pydantic.TypeAdapter[Any]] = cache(pydantic.TypeAdapter)


def validate(row: Model, *, uniqueness: bool = True, exclude: Collection[str] = ()) -> None:
    try:
        row.full_clean(exclude, validate_unique=uniqueness, validate_constraints=uniqueness)
    except ValidationError as error:
        findings = [
            " ".join(messages) if name == NON_FIELD_ERRORS else f"{name}: {' '.join(messages)}"
            for name, messages in error.message_dict.items()
        ]
        raise Invalid("invalid", " ".join(findings)) from None


def describe(error: pydantic.ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, finding['loc'])) or 'value'}: {finding['msg']}"
        for finding in error.errors()[:5]
    )


def shaped(value: Any, shape: type[T]) -> T:
    """A caller's input as `shape`, or `Invalid`."""
    try:
        return adapter_for(shape).validate_python(value)
    except pydantic.ValidationError as error:
        raise Invalid("invalid", describe(error)) from None


def parsed(body: bytes, shape: type[T]) -> T:
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        raise Invalid("invalid", "The body is not JSON.") from None
    return shaped(value, shape)


def check_shape(shape: pydantic.TypeAdapter[T], value: Any) -> T:
    """For a JSON field's validator: the value as `shape`, or Django's ValidationError."""
    try:
        return shape.validate_python(value)
    except pydantic.ValidationError as error:
        raise ValidationError(describe(error)) from None
