"""The platform's own bare copy of a repository. Work areas borrow its objects."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO
from uuid import uuid4

from django.conf import settings

from apps.core.errors import Invalid
from apps.core.locks import lock
from apps.repos.git import GitError, Login, git, streamed
from apps.repos.models import Repository
from apps.runner.git import check_out, start_merge
from apps.runner.sweeping import SCRAP_PREFIX

_DIFF = ["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--find-renames"]
_TREE_DIFF = ["diff-tree", "-r", "-z", "--ignore-submodules=none"]
"""It compares ids, so no attribute that a repository sets can hide a file from it."""
_BLOB_MODES = ("100644", "100755", "120000")
_BUNDLE_HEADER_LINES = 10
_CHUNK = 2**20


class Conflict(Exception):
    def __init__(self, files: list[str]) -> None:
        super().__init__(", ".join(files[:10]) + (", and more" if len(files) > 10 else ""))


@dataclass(frozen=True)
class Diff:
    text: str
    complete: bool


@dataclass(frozen=True)
class FileChange:
    """The old path is empty if the file is new, and the new one if it was deleted."""

    old_path: str
    new_path: str
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str

    @property
    def path(self) -> str:
        return self.new_path or self.old_path


def _fields_in(stream: IO[bytes]) -> Iterator[str]:
    rest = b""
    while chunk := stream.read(65536):
        *whole, rest = (rest + chunk).split(b"\0")
        yield from (field.decode(errors="replace") for field in whole)


def _changes_in(fields: Iterator[str]) -> Iterator[FileChange]:
    for record in fields:
        old_mode, new_mode, old_blob, new_blob, status = record.removeprefix(":").split()
        path = next(fields)
        yield FileChange(
            "" if status == "A" else path,
            "" if status == "D" else next(fields) if status.startswith("R") else path,
            old_mode,
            new_mode,
            old_blob if old_mode in _BLOB_MODES else "",
            new_blob if new_mode in _BLOB_MODES else "",
        )


class Mirror:
    def __init__(self, repository: Repository) -> None:
        self.path: Path = settings.RENSEI_HOME / "mirrors" / f"{repository.id}.git"
        self._lock = f"mirror:{repository.id}"

    def fetch(self, source: str | Path, ref: str, *, login: Login | None = None) -> str:
        with lock(self._lock):
            if not (self.path / "HEAD").exists():
                self.path.parent.mkdir(mode=0o700, exist_ok=True)
                git(self.path.parent, "init", "--quiet", "--bare", "--template=", self.path.name)
            # A ref of its own: the lock is lost with PostgreSQL, and git outlives a killed worker.
            landing = f"refs/fetching/{uuid4().hex}"
            options = ["--quiet", "--update-shallow", "--no-recurse-submodules"]
            git(
                self.path,
                "fetch",
                *options,
                "--",
                str(source),
                f"+{ref}:{landing}",
                as_user=True,
                login=login,
            )
            commit = self._keep(git(self.path, "rev-parse", landing))
            (self.path / landing).unlink(missing_ok=True)
            return commit

    def _keep(self, commit: str) -> str:
        """Give a commit a ref, so that no clean-up takes it and no fetch brings it again."""
        (self.path / "refs/kept").mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(
            "w", prefix=SCRAP_PREFIX, dir=self.path.parent, delete=False
        ) as ref:
            ref.write(f"{commit}\n")
        Path(ref.name).replace(self.path / "refs/kept" / commit)
        return commit

    def has(self, commit: str) -> bool:
        return (self.path / "refs/kept" / commit).exists()

    def export_bundle(self, path: Path, *, commit: str, base: str) -> None:
        """A bundle needs a ref, so the commit must be one that is kept."""
        git(self.path, "bundle", "create", str(path), f"{base}..refs/kept/{commit}")

    def import_bundle(self, bundle: IO[bytes], *, parents: list[str]) -> str:
        """Take in one commit from a sandbox, if its objects are sound and its parents are these."""
        header: list[bytes] = []
        while (line := bundle.readline(200)).strip() and len(header) < _BUNDLE_HEADER_LINES:
            header.append(line)
        tips = [match[1] for line in header if (match := re.match(rb"([0-9a-f]{40}) refs/", line))]
        if len(tips) != 1:
            raise Invalid("bad_bundle", "The delivery is not a git bundle of one commit.")
        # `git fetch` checks a bundle's objects only from git 2.46, so the pack goes in directly.
        git(self.path, "index-pack", "--stdin", "--fix-thin", "--strict", stdin=bundle)
        commit = tips[0].decode()
        if git(self.path, "rev-list", "--parents", "-1", commit).split() != [commit, *parents]:
            raise Invalid("bad_bundle", "The delivery does not build on the commit it was given.")
        return self._keep(commit)

    def contains(self, commit: str, ancestor: str) -> bool:
        return not git(self.path, "rev-list", "-1", ancestor, f"^{commit}")

    def fork_point(self, first: str, second: str) -> str:
        return git(self.path, "merge-base", first, second)

    def same_files(self, first: str, second: str) -> bool:
        trees = git(self.path, "rev-parse", f"{first}^{{tree}}", f"{second}^{{tree}}").split()
        return trees[0] == trees[1]

    def read(self, commit: str, path: str, *, limit: int) -> str:
        if not git(self.path, "ls-tree", commit, "--", path).startswith("100"):
            return ""  # Missing, or not a plain file.
        with streamed(self.path, "cat-file", "blob", f"{commit}:{path}") as content:
            return content.read(limit).decode("utf-8-sig", errors="replace")

    def diff(self, base: str, head: str, *, limit: int) -> Diff:
        arguments = ["-c", "core.quotePath=false", *_DIFF, base, head]
        with streamed(self.path, *arguments) as output:
            content = output.read(limit + 1)
        return Diff(content[:limit].decode(errors="replace"), complete=len(content) <= limit)

    def patch(self, base: str, head: str, *, limit: int) -> bytes:
        with streamed(self.path, *_DIFF, "--binary", base, head) as output:
            return output.read(limit)

    def changed_files(self, base: str, head: str, *, limit: int) -> list[FileChange]:
        with streamed(self.path, *_TREE_DIFF, "--find-renames", base, head) as output:
            return list(islice(_changes_in(_fields_in(output)), limit))

    def touches(
        self, base: str, head: str, *, within: Sequence[str] = (), outside: Sequence[str] = ()
    ) -> bool:
        """By git's globs. A file that was moved counts under both of its names."""
        paths = [f":(glob){each}" for each in _with_contents(within)]
        paths += [f":(glob,exclude){each}" for each in _with_contents(outside)]
        with streamed(self.path, *_TREE_DIFF, "--no-renames", base, head, "--", *paths) as output:
            return bool(output.read(1))

    def blob(self, blob_id: str, limit: int) -> bytes:
        with streamed(self.path, "cat-file", "blob", blob_id) as content:
            return content.read(limit)

    def adds_text(self, base: str, head: str, pattern: re.Pattern[str]) -> bool:
        """Whether any added line matches. A very long line is searched in overlapping pieces."""
        with streamed(self.path, *_DIFF, "--text", "--unified=0", base, head) as output:
            added, carried = False, b""
            while piece := output.readline(_CHUNK):
                added = added if carried else piece.startswith(b"+")
                if added and pattern.search((carried + piece).decode(errors="replace")):
                    return True
                carried = b"" if piece.endswith(b"\n") else piece[-65536:]
        return False

    def new_conflict_markers(self, commit: str, *, parents: list[str]) -> list[str]:
        """The files that hold a conflict marker in `commit` and in none of its parents."""

        def marked(revision: str) -> set[str]:
            try:
                found = git(self.path, "grep", "-lzIE", "^(<<<<<<<|>>>>>>>) ", revision)
            except GitError:  # grep fails when it finds nothing.
                return set()
            return {name.partition(":")[2] for name in found.split("\0") if name}

        return sorted(marked(commit).difference(*map(marked, parents)))

    def same_change(self, first: tuple[str, str], second: tuple[str, str]) -> bool:
        """Whether two `(base, head)` ranges are the same patch, white space included."""

        def patch_id(base: str, head: str) -> list[str]:
            with streamed(self.path, *_DIFF, "--binary", "--full-index", base, head) as patch:
                return git(self.path, "patch-id", "--verbatim", stdin=patch).split()[:1]

        try:
            return patch_id(*first) == patch_id(*second)
        except GitError:  # `--verbatim` came with git 2.39. Without it, we cannot tell.
            return False

    def merge(self, head: str, other: str, *, message: str) -> str:
        """A commit that merges `other` into `head`. Raises `Conflict` if it is not clean."""
        with tempfile.TemporaryDirectory(prefix=SCRAP_PREFIX, dir=self.path.parent) as scratch:
            check_out(self.path, Path(scratch), branch="merging", commit=head)
            if conflicts := start_merge(Path(scratch), other):
                raise Conflict(conflicts)
            git(scratch, "commit", "--quiet", "--allow-empty", "--message", message)
            return self.fetch(scratch, "refs/heads/merging")

    def commit(self, *, files_of: str, parents: list[str], message: str) -> str:
        links = [argument for parent in parents for argument in ("-p", parent)]
        return self._keep(
            git(self.path, "commit-tree", f"{files_of}^{{tree}}", *links, "-m", message)
        )

    def commit_that_merged(self, head: str, *, into: str) -> str:
        """The first commit on the base's own line that contains `head`."""
        line = git(self.path, "rev-list", "--first-parent", into, f"^{head}").split()
        descendants = set(git(self.path, "rev-list", "--ancestry-path", f"{head}..{into}").split())
        return next((commit for commit in reversed(line) if commit in descendants), head)


def _with_contents(globs: Sequence[str]) -> list[str]:
    """Git takes in what is beneath a folder only if the whole pattern has no wildcard."""
    folders = (each for each in globs if "*" not in each.rpartition("/")[2])
    return [*globs, *(f"{each.rstrip('/')}/**" for each in folders)]
