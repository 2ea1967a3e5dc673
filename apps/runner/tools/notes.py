"""What an agent has read and written. It is kept on disk, since each call may be a new process."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from apps.core.text import digest

WHOLE_FILE = ""
"""In place of an entity's name."""


@dataclass(frozen=True)
class Entry:
    """One edit. Its texts are the whole file's, or None for no file."""

    path: str
    before: str | None
    after: str | None
    mode: int | None


class Notes:
    def __init__(self, folder: Path) -> None:
        self.index = folder / "index.sqlite3"
        self._seen = folder / "seen"
        self._journal = folder / "journal"

    def seen_in(self, path: str) -> set[tuple[str, str]]:
        """Each entity of the file that the agent has been shown, with the version shown."""
        return {(name, version) for name, version in _rows_in(_page(self._seen, path))}

    def note_seen(self, path: str, versions: Iterable[tuple[str, str]]) -> None:
        _add(_page(self._seen, path), sorted(set(versions) - self.seen_in(path)))

    def note_edit(self, entry: Entry) -> None:
        _add(_page(self._journal, entry.path), [list(asdict(entry).values())])

    def edits_of(self, path: str) -> list[Entry]:
        """Oldest first."""
        return [Entry(*row) for row in _rows_in(_page(self._journal, path))]

    def edited_paths(self) -> list[str]:
        return sorted(row[0] for page in self._journal.glob("*") for row in _rows_in(page)[:1])

    def forget_edits_of(self, path: str) -> None:
        _page(self._journal, path).unlink(missing_ok=True)


def _page(folder: Path, path: str) -> Path:
    return folder / digest(os.fsencode(path))


def _add(page: Path, rows: Iterable[object]) -> None:
    """In one write to its end, so that calls made side by side lose nothing."""
    page.parent.mkdir(parents=True, exist_ok=True)
    with page.open("ab", buffering=0) as file:
        file.write("".join(f"{json.dumps(row)}\n" for row in rows).encode())


def _rows_in(page: Path) -> list[list[Any]]:
    lines = page.read_text().split("\n")[:-1] if page.exists() else []
    return list(map(json.loads, lines))
