"""Files in Git LFS. Their content is on another server, so none is fetched and none delivered."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from apps.core.text import few_of
from apps.runner.git import Staged

IN_LFS = ":(attr:filter=lfs)"
_POINTER = re.compile(
    rb"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n(?:ext-.*\n)*"
    rb"oid sha256:([0-9a-f]{64})\r?\nsize (\d+)"
)
_MAX_POINTER_BYTES = 1024
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
"""An empty file is its own pointer."""
_REFUSAL = (
    "A file in Git LFS cannot be added or changed here, since its content cannot be uploaded. "
    "Have a person commit it with Git LFS."
)


class LargeFiles:
    def __init__(self, tree: Path, checked_out: Iterable[Staged] = ()) -> None:
        """While the tree is as git made it."""
        self._tree = tree.resolve()
        files = [each for each in checked_out if each.is_a_file]
        self._blobs = {_EMPTY_BLOB, *(each.blob for each in files)}
        self._pointers = {each.path: found for each in files if (found := self._pointer(each.path))}
        sides = Counter(each.path for each in files if each.blob != _EMPTY_BLOB)
        without_conflict = {path for path in sides if sides[path] == 1}
        self._committed_whole = without_conflict - self._pointers.keys()

    @property
    def what_is_missing(self) -> str:
        paths = list(filter(self._pointer, self._pointers))
        said = f"These files in Git LFS are pointers, without their content: {few_of(paths)}."
        return f"{said} Fetch them in set-up if the tests need them." if paths else ""

    @property
    def what_is_fixed(self) -> str:
        return "No file in Git LFS can be added or changed." if self._pointers else ""

    def refusals(self, changed: Iterable[Staged]) -> dict[str, str]:
        """The files to leave out. No reason is given for one that was only fetched.

        A pointer may be moved or copied. A file that was committed whole may stay so.
        """
        return {
            each.path: "" if self._is_fetched(each.path) else _REFUSAL
            for each in changed
            if each.is_a_file and each.blob not in self._blobs
            if each.path not in self._committed_whole
        }

    def _plain_file(self, path: str) -> Path | None:
        """A command may have left a link to anywhere, or a pipe that would never open."""
        file = self._tree / path
        is_plain = os.path.realpath(file) == str(file) and os.path.isfile(file)
        return file if is_plain and os.access(file, os.R_OK) else None

    def _pointer(self, path: str) -> tuple[str, int] | None:
        if not (file := self._plain_file(path)) or file.stat().st_size >= _MAX_POINTER_BYTES:
            return None
        match = _POINTER.match(file.read_bytes())
        return (match[1].decode(), int(match[2])) if match else None

    def _is_fetched(self, path: str) -> bool:
        if not (path in self._pointers and (file := self._plain_file(path))):
            return False
        with file.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
        return (digest, file.stat().st_size) == self._pointers[path]
