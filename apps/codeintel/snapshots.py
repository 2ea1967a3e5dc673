"""Import graphs of commits, from git's objects. Nothing is checked out, and nothing is run."""

import math
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any, NamedTuple

from apps.codeintel.drift import Drift, OverLimit, drift_between
from apps.codeintel.graph import Graph, is_structural
from apps.codeintel.imports import Import
from apps.codeintel.index import Index
from apps.codeintel.languages import language_of
from apps.codeintel.parsers import ParserDied, imports_apart
from apps.codeintel.paths import is_borrowed
from apps.codeintel.resolving import is_manifest

MAX_FILES = 200_000
MAX_FILE_BYTES = 500_000
MAX_FOLDERS_DEEP = 40
_CHUNK = 2**16


class Changed(NamedTuple):
    """A file that a change leaves in place. The old path and blob are empty if it is new."""

    old_path: str
    new_path: str
    old_blob: str
    new_blob: str


def bears_on_the_graph(path: str) -> bool:
    is_ours = path.count("/") <= MAX_FOLDERS_DEEP and not is_borrowed(path)
    return is_ours and (language_of(path) is not None or is_manifest(path))


class Objects(ExitStack):
    """A repository's, through the git command and the environment that are given."""

    def __init__(self, git: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self._git, self._environment = git, environment

    def _start(self, *arguments: str) -> "subprocess.Popen[bytes]":
        pipe, command = subprocess.PIPE, [*self._git, *arguments]
        process = subprocess.Popen(command, env=self._environment, stdin=pipe, stdout=pipe)
        return self.enter_context(process)

    def blobs_in(self, commit: str) -> dict[str, str]:
        """By path. Links and submodules are left out."""
        listing = self._start("ls-tree", "-rz", "--full-tree", commit)
        assert listing.stdout
        blobs, rest, count = {}, b"", 0
        while chunk := listing.stdout.read(_CHUNK):
            *records, rest = (rest + chunk).split(b"\0")
            if (count := count + len(records)) > MAX_FILES:
                raise OverLimit(f"the repository has over {MAX_FILES:,} files")
            for record in records:
                about, _, path = record.decode(errors="replace").partition("\t")
                if about.startswith("100") and bears_on_the_graph(path):
                    blobs[path] = about.split()[2]
        if listing.wait():
            raise OSError(f"git could not list {commit}")
        return blobs

    @cached_property
    def _batch(self) -> "subprocess.Popen[bytes]":
        return self._start("cat-file", "--batch")

    def read(self, blob: str) -> bytes:
        """Of one that is over the limit, only enough to show that."""
        orders, replies = self._batch.stdin, self._batch.stdout
        assert orders
        assert replies
        orders.write(f"{blob}\n".encode())
        orders.flush()
        if len(header := replies.readline().split()) != 3:
            raise OSError(f"git has no blob {blob}")
        content = replies.read(min(size := int(header[2]), MAX_FILE_BYTES + 1))
        if size > len(content):
            self.__dict__.pop("_batch").kill()
        else:
            replies.read(1)
        return content


class Reader:
    """Makes graphs that share one index and one deadline."""

    def __init__(self, index: Index, *, seconds: float = math.inf) -> None:
        self._index, self._seconds = index, seconds
        self._deadline = time.monotonic() + seconds
        self.unread: set[str] = set()

    def graph(self, blobs: Mapping[str, str], read: Callable[[str], bytes]) -> Graph:
        """`blobs` has each file's blob id, and `read` gives a blob's bytes."""
        return Graph(
            blobs,
            imports_of=lambda path: self._imports_in(path, blobs[path], read),
            content_of=lambda path: read(blobs[path]),
            on_each_step=self._keep_time,
        )

    def drift_of_commits(
        self, objects: Objects, base: str, head: str, changes: Sequence[Changed]
    ) -> Drift:
        """Most changes import nothing new, and then no other file is even listed."""

        def needs(path: str, blob: str) -> set[tuple[str, str, str]]:
            self._keep_time()
            return {(i.module, i.name, i.when) for i in self._imports_in(path, blob, objects.read)}

        sources = [each for each in changes if is_structural(each.new_path) and each.new_blob]
        if all(
            each.old_path == each.new_path
            and each.old_blob
            and needs(each.new_path, each.new_blob) <= needs(each.old_path, each.old_blob)
            for each in sources
        ):
            return self._with_what_is_unread(Drift())
        before, after = (self.graph(objects.blobs_in(each), objects.read) for each in (base, head))
        return self.drift(before, after, {each.new_path: each.old_path for each in sources})

    def drift(self, before: Graph, after: Graph, changed: Mapping[str, str]) -> Drift:
        return self._with_what_is_unread(drift_between(before, after, changed))

    def _imports_in(self, path: str, blob: str, read: Callable[[str], bytes]) -> list[Import]:
        language = language_of(path)
        key = f"{blob} {language and language.name}"
        try:
            rows = self._index.recall(key, "imports", lambda: _parse(path, read(blob)))
        except ParserDied:  # Perhaps by no fault of the file's, so that is not remembered.
            rows = None
        if rows is None:
            self.unread.add(path)
        return [Import(*row) for row in rows or ()]

    def _with_what_is_unread(self, drift: Drift) -> Drift:
        if self.unread and not drift.incomplete:
            others = f" and {len(self.unread) - 1} more" if len(self.unread) > 1 else ""
            drift.incomplete = f"{min(self.unread)}{others} could not be read within the limits"
        return drift

    def _keep_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise OverLimit(f"it stopped after {self._seconds:g} s")


def _parse(path: str, content: bytes) -> dict[str, Any]:
    return {"imports": imports_apart(path, content) if len(content) <= MAX_FILE_BYTES else None}
