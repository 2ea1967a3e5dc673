from typing import TypeVar

from django.db.models import Model, QuerySet

M = TypeVar("M", bound=Model)


def one_or_none(rows: QuerySet[M]) -> M | None:
    """For a hot lookup that can match only one row.

    `first()` sorts, and to compile any ordering Django hashes every selected column.
    """
    return next(iter(rows.order_by()[:1]), None)
