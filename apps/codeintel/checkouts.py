"""A person's own folder, as it is on disk: a git checkout, a folder in one, or neither."""

import os
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from apps.codeintel.architecture import RECENT_CHANGES, Architecture, architecture_of
from apps.codeintel.drift import Drift, OverLimit
from apps.codeintel.errors import EditRefused
from apps.codeintel.index import Index, blob_id
from apps.codeintel.paths import is_within, joined
from apps.codeintel.snapshots import MAX_FILE_BYTES, MAX_FILES, Objects, Reader, bears_on_the_graph

_GIT = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false"]


class Checkout:
    def __init__(self, path: Path) -> None:
        self._root = path = path.resolve()
        top = self._git("rev-parse", "--show-toplevel").removesuffix("\n")
        self._is_in_git = bool(top) and not self._git("check-ignore", ".")
        self._root = Path(top) if self._is_in_git else path
        self._folder = joined(path.relative_to(self._root).as_posix())
        self._reader = Reader(Index())
        self._blobs, contents = dict[str, str](), {}
        for name, content in self._files():
            self._blobs[name] = blob_id(content)
            contents[self._blobs[name]] = content
        self._graph = self._reader.graph(self._blobs, contents.__getitem__)

    @property
    def unread(self) -> list[str]:
        return sorted(self._reader.unread)

    def architecture(self) -> Architecture:
        commits = Counter(self._git(*RECENT_CHANGES).split("\0") if self._is_in_git else ())
        return architecture_of(self._graph, self._folder, commits)

    def drift_since(self, revision: str) -> Drift:
        """From where the branch left that revision, so that later work there is not undone."""
        named = self._git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        if not (self._is_in_git and named):
            message = f"{self._root} has no commit {revision}. Name a branch or a commit of it."
            raise EditRefused("unknown_commit", message)
        base = (self._git("merge-base", named.strip(), "HEAD") or named).strip()
        moves = self._git("diff-index", "-Mz", "--name-status", "--diff-filter=R", base).split("\0")
        with Objects([*_GIT, "-C", str(self._root)]) as objects:
            blobs = objects.blobs_in(base)
            moved = dict(zip(moves[2::3], moves[1::3], strict=True))
            changed = {
                path: moved.get(path, path if path in blobs else "")
                for path, blob in self._blobs.items()
                if blob != blobs.get(path) and is_within(path, self._folder)
            }
            return self._reader.drift(self._reader.graph(blobs, objects.read), self._graph, changed)

    def _git(self, *arguments: str) -> str:
        """Empty, if it fails."""
        with suppress(OSError, subprocess.CalledProcessError):
            done = subprocess.run(
                [*_GIT, *arguments], cwd=self._root, capture_output=True, check=True
            )
            return os.fsdecode(done.stdout)
        return ""

    def _files(self) -> Iterator[tuple[str, bytes]]:
        for count, name in enumerate(self._names()):
            if count >= MAX_FILES:
                raise OverLimit(f"the repository has over {MAX_FILES:,} files")
            path = self._root / name
            if bears_on_the_graph(name) and path.is_file() and not path.is_symlink():
                with suppress(OSError), path.open("rb") as file:
                    yield name, file.read(MAX_FILE_BYTES + 1)

    def _names(self) -> Iterator[str]:
        if self._is_in_git:
            yield from self._git("ls-files", "-coz", "--exclude-standard").split("\0")
            return
        for folder, folders, files in os.walk(self._root):
            folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
            yield from (Path(folder, name).relative_to(self._root).as_posix() for name in files)
