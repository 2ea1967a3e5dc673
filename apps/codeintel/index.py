"""What has been worked out from blobs, kept by their ids. It is a cache, and may be lost."""

import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

VERSION = 1
"""Raise it when a reader would say something else of the same bytes."""
MAX_BYTES = 256 * 2**20
_BATCH = 500
_SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);
"""


def blob_id(content: bytes) -> str:
    """As git names it."""
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


class Index:
    def __init__(self, database: sqlite3.Connection | None = None) -> None:
        """With no database, it lasts as long as the object."""
        self._database = database
        self._unsaved: dict[str, str] = {}

    def recall(self, blob: str, part: str, work_out: Callable[[], Mapping[str, Any]]) -> Any:
        """`work_out` may give other parts with this one. They are all kept, as JSON."""
        key = f"{VERSION} {blob} {part}"
        with suppress(sqlite3.Error, ValueError):
            return json.loads(self._unsaved.get(key) or self._saved(key))
        parts = {f"{VERSION} {blob} {name}": json.dumps(v) for name, v in work_out().items()}
        self._unsaved |= parts
        if len(self._unsaved) >= _BATCH:
            self.save()
        return json.loads(parts[key])

    def _saved(self, key: str) -> str:
        query = "SELECT value FROM facts WHERE key = ?"
        row = self._database and self._database.execute(query, [key]).fetchone()
        return row[0] if row else ""

    def save(self) -> None:
        """In one short transaction, since others may be waiting to write."""
        if self._database and self._unsaved:
            database, self._database = self._database, None  # If this fails, it is not tried again.
            with suppress(sqlite3.Error):
                with database:
                    database.executemany("REPLACE INTO facts VALUES (?, ?)", self._unsaved.items())
                self._database, self._unsaved = database, {}


@contextmanager
def index_at(path: Path) -> Iterator[Index]:
    """One that is damaged or too large starts again. One that cannot be written is done without."""
    if (database := _opened(path) or _opened(path)) is None:
        yield Index()
        return
    with closing(database):
        index = Index(database)
        try:
            yield index
        finally:
            index.save()


def _opened(path: Path) -> sqlite3.Connection | None:
    with suppress(OSError, sqlite3.OperationalError):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and path.stat().st_size > MAX_BYTES:
            path.unlink()
        database = sqlite3.connect(path, timeout=2)
        try:
            database.executescript(_SCHEMA)
            return database
        except sqlite3.DatabaseError as error:
            database.close()
            if not isinstance(error, sqlite3.OperationalError):  # That one is only busy, or full.
                path.unlink()
    return None
