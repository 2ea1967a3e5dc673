"""Watching a shared tree for writes that asked for no permit, as a shell's do not."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict
from pathlib import Path

from apps.codeintel.errors import EditRefused
from apps.codeintel.files import locked
from apps.core.text import digest
from apps.runner.platform import Fenced, Platform, Rejected
from apps.runner.protocol import HEARTBEAT_SECONDS, Sighting
from apps.runner.worktree import Undeliverable, WorkTree

_CLOSING_SECONDS = 90
_MAX_SIGHTINGS_AT_ONCE = 200
_MAX_HASHED_BYTES = 64 * 2**20
_WITHOUT_SURPRISES = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


class Lookout:
    def __init__(self, tree: WorkTree, folder: Path, platform: Platform) -> None:
        self._tree = tree
        self._folder = folder.resolve()
        self._platform = platform
        self._hashed: dict[str, tuple[tuple[int, ...], str]] = {}
        self._at_the_start = {path: self._digest_of(path) for path in tree.changed_paths()}

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Its last look is once the others have stopped, so it sees what is delivered."""
        is_over = threading.Event()

        def watch() -> None:
            with suppress(Fenced):
                while not is_over.wait(HEARTBEAT_SECONDS):
                    self._look()

        thread = threading.Thread(target=watch, daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_over.set()
        thread.join()
        deadline = time.monotonic() + _CLOSING_SECONDS
        while self._platform.post("closing", {})["writers"] and time.monotonic() < deadline:
            time.sleep(HEARTBEAT_SECONDS / 4)
        self._look()

    def _look(self) -> None:
        with suppress(Rejected, Undeliverable):
            if (permitted := self._platform.post("tree", {})["files"]) is None:
                return
            expected = self._at_the_start | permitted
            paths = sorted({*expected, *self._tree.changed_paths()})
            odd = [path for path in paths if self._digest_of(path) != expected.get(path)]
            for path in odd[:_MAX_SIGHTINGS_AT_ONCE]:
                with suppress(EditRefused, OSError):
                    self._report(path, is_known=path in expected)

    def _report(self, path: str, *, is_known: bool) -> None:
        """Under the file's lock, since what was seen may have been a tool halfway through."""
        file = self._folder / path
        with locked(file) if self._is_plain(file) else nullcontext():
            found = self._digest_of(path)
            if found or is_known or path in self._tree.changed_paths():
                self._platform.post("sightings", asdict(Sighting(path, found)))

    def _is_plain(self, file: Path) -> bool:
        """The agents may have left a link to anywhere, or a pipe that would never open."""
        return os.path.realpath(file) == str(file) and os.path.isfile(file)

    def _digest_of(self, path: str) -> str:
        if not self._is_plain(self._folder / path):
            return ""
        try:
            with open(os.open(self._folder / path, _WITHOUT_SURPRISES), "rb") as file:
                status = os.fstat(file.fileno())
                stamp = (status.st_ino, status.st_size, status.st_ctime_ns)
                if self._hashed.get(path, [None])[0] != stamp:
                    content = file.read(_MAX_HASHED_BYTES) or b""
                    self._hashed[path] = stamp, digest(content)
        except OSError:
            return ""
        return self._hashed[path][1]
