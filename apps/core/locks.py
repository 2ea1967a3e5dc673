"""Named locks in PostgreSQL, which frees them when their holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.db import Error, connections

from apps.core.tenancy import current_database


def _call(database: str, function: str, name: str) -> Any:
    with connections[database].cursor() as cursor:
        cursor.execute(f"SELECT {function}(hashtextextended(%s, 0))", [name])
        return cursor.fetchone()[0]


@contextmanager
def lock(name: str, *, wait: bool = True) -> Iterator[bool]:
    """Hold a lock with no transaction open, around git or the like. Yields whether it is held."""
    database = current_database()
    if wait:
        _call(database, "pg_advisory_lock", name)
    elif not _call(database, "pg_try_advisory_lock", name):
        yield False
        return
    try:
        yield True
    finally:
        with suppress(Error):  # A connection that broke has already lost its locks.
            _call(database, "pg_advisory_unlock", name)


def lock_until_commit(name: str) -> None:
    _call(current_database(), "pg_advisory_xact_lock", name)
