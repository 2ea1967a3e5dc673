"""Every column that holds something encrypted, so that a new key reaches them all.

A column of ours is a `SealedField`, and is written with `crypto.encrypt(..., bound_to=row.pk)`.
For any other, such as a library's, call `register` in `AppConfig.ready`.
"""

from dataclasses import dataclass
from typing import Any

from django.apps import apps
from django.db import models


class SealedField(models.TextField):
    def deconstruct(self) -> Any:
        """To the database, and so to migrations, it is only text."""
        name, _, args, kwargs = super().deconstruct()
        return name, "django.db.models.TextField", args, kwargs


@dataclass(frozen=True)
class SealedColumn:
    """It holds one encrypted value, or JSON that has them among its strings."""

    model: type[models.Model]
    field: str
    bound_to: str | None = None
    """What every value in it is bound to, if that is not the primary key of its own row."""

    def __str__(self) -> str:
        return f"{self.model._meta.db_table}.{self.field}"


_registered: set[SealedColumn] = set()


def register(model: type[models.Model], field: str, *, bound_to: str | None = None) -> None:
    _registered.add(SealedColumn(model, field, bound_to))


def columns() -> list[SealedColumn]:
    declared = {
        SealedColumn(model, field.name)
        for model in apps.get_models()
        for field in model._meta.local_fields
        if isinstance(field, SealedField) and not model._meta.proxy
    }
    return sorted(declared | _registered, key=str)
