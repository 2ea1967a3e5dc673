"""A repository's objects, read through an empty repository of our own.

So nothing that it configures applies: no driver, filter, graft, replacement or lazy fetch.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from io import BytesIO
from itertools import pairwise, takewhile
from pathlib import Path

from apps.core.errors import Invalid, Problem
from apps.repos.git import GitError
from apps.runner.git import EXECUTABLE, ISOLATED
from apps.survival.measure.lines import Line, Reader

MAX_FILE_BYTES = 4 * 2**20
MAX_STEP_BYTES = 32 * 2**20
_TIMEOUT_SECONDS = 600
_OFFLINE = ISOLATED | {
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_GRAFT_FILE": os.devnull,
    "GIT_NO_REPLACE_OBJECTS": "1",
}
_GAP = "\x1f"
_COMMIT_ID = re.compile(r"[0-9a-f]{7,64}\b", re.IGNORECASE)
_HUNK = re.compile(
    rb"^(?:\+\+\+ b/new/(\d+)|@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@)", re.MULTILINE
)

Hunk = tuple[range, range]
"""The lines that went, and those that came in their place."""


class Skipped(Problem):
    """It cannot be measured. That says nothing about the work, so it is never a zero."""


@dataclass(frozen=True)
class Change:
    """A side has no blob if the file is missing there, or is a link or a submodule."""

    old_path: str
    new_path: str
    old_blob: str
    new_blob: str


def _git(
    directory: Path,
    *arguments: str,
    env: Mapping[str, str],
    given: bytes = b"",
    fine: Collection[int] = (0,),
) -> bytes:
    try:
        done = subprocess.run(
            [EXECUTABLE, "-c", "core.fsmonitor=false", "-C", directory, *arguments],
            env=env,
            input=given,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"no answer within {_TIMEOUT_SECONDS} s") from None
    if done.returncode not in fine:
        raise GitError(done.stderr.decode(errors="replace"))
    return done.stdout


def _rev_parse(repository: Path, *arguments: str) -> str:
    """The one command that runs in the repository itself. A user's `safe.directory` applies."""
    own = {name: os.environ[name] for name in ("HOME", "XDG_CONFIG_HOME") if name in os.environ}
    env = {name: value for name, value in _OFFLINE.items() if not name.startswith("GIT_CONFIG")}
    return os.fsdecode(_git(repository, "rev-parse", *arguments, env=env | own)).removesuffix("\n")


def _records(*lines: str, end: str = "\n") -> bytes:
    return os.fsencode("".join(line + end for line in lines))


@contextmanager
def history_of(repository: Path) -> Iterator["History"]:
    try:
        common = repository.absolute() / _rev_parse(repository, "--git-common-dir")
    except GitError as error:
        said = f"git cannot read {repository} ({error.said}). Give the path of a repository."
        raise Invalid("no_repository", said) from None
    ids = f"--object-format={_rev_parse(repository, '--show-object-format')}"
    with tempfile.TemporaryDirectory(prefix="rensei-survival-") as folder:
        scratch = Path(folder)
        _git(scratch, "init", "--quiet", "--bare", "--template=", ids, env=_OFFLINE)
        if (common / "shallow").exists():
            shutil.copy(common / "shallow", scratch)
        yield History(repository, objects=common / "objects", scratch=scratch)


class History:
    def __init__(self, repository: Path, *, objects: Path, scratch: Path) -> None:
        self._repository, self._scratch = repository, scratch
        self._env = _OFFLINE | {"GIT_DIR": str(scratch), "GIT_OBJECT_DIRECTORY": str(objects)}
        self._reader = Reader()

    def _git(self, *arguments: str, given: bytes = b"", fine: Collection[int] = (0,)) -> bytes:
        try:
            return _git(self._scratch, *arguments, env=self._env, given=given, fine=fine)
        except GitError as error:
            if "unable to read" in error.said:
                raise self._incomplete() from None
            raise

    def _incomplete(self) -> Skipped:
        said = "The repository lacks files of its history, as a partial clone does."
        return Skipped("missing_objects", f"{said} Clone it without --filter.")

    def _broken(self, code: str, fact: str) -> Skipped:
        if (self._scratch / "shallow").exists():
            advice = "The clone is shallow: run `git fetch --unshallow` in it."
            return Skipped("shallow_history", f"{fact} {advice}")
        return Skipped(code, fact)

    def commit(self, name: str) -> str:
        arguments = ["--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"]
        try:
            found = _rev_parse(self._repository, *arguments)
        except GitError:
            found = ""
        if _COMMIT_ID.fullmatch(found):
            return found
        if _COMMIT_ID.match(name) or name.startswith(("HEAD~", "HEAD^")):
            fact = f"The repository has no commit {name}: it was rewritten, or never fetched."
            raise self._broken("missing_commit", fact)
        raise Invalid("no_commit", f"{name!r} names no commit in {self._repository}. Give its id.")

    def fork_point(self, base: str, head: str) -> str:
        if found := self._git("merge-base", base, head, fine=(0, 1)).decode().strip():
            return found
        raise self._broken("unrelated_history", f"{base[:12]} and {head[:12]} share no history.")

    def path(self, start: str, end: str, *, until: datetime | None = None) -> list[str]:
        """The commits from one to the other, by first parents wherever those lead to `start`."""
        options = ["--ancestry-path", "--parents", "--timestamp"]
        rows = map(
            str.split, self._git("rev-list", *options, end, f"^{start}").decode().split("\n")
        )
        later = {row[1]: (int(row[0]), row[2:]) for row in rows if row}
        if end != start and end not in later:
            fact = f"{end[:12]} does not descend from {start[:12]}: the history was rewritten,"
            raise self._broken("history_rewritten", f"{fact} or this is another branch.")
        path = []
        while end != start:
            path.append(end)
            end = next(parent for parent in later[end][1] if parent in later or parent == start)
        last = until.timestamp() if until else float("inf")
        return [start, *takewhile(lambda commit: later[commit][0] <= last, reversed(path))]

    def steps(self, commits: Sequence[str]) -> list[list[Change]]:
        """What changed from each commit to the next."""
        pairs = _records(*(f"{new} {old}" for old, new in pairwise(commits) if old != new))
        listing = self._git("diff-tree", "--stdin", "--always", "-r", "-z", "-M", given=pairs)
        steps: list[list[Change]] = []
        for field in (fields := iter(os.fsdecode(listing).split("\0")[:-1])):
            if not field.startswith(":"):
                steps.append([])
                continue
            old_mode, new_mode, old_blob, new_blob, status = field[1:].split()
            path = next(fields)
            steps[-1].append(
                Change(
                    path,
                    next(fields) if status.startswith("R") else path,
                    old_blob if old_mode.startswith("100") else "",
                    new_blob if new_mode.startswith("100") else "",
                )
            )
        return steps

    def changes(self, old: str, new: str) -> list[Change]:
        return [change for step in self.steps([old, new]) for change in step]

    def read(self, blobs: Collection[str]) -> dict[str, list[Line]]:
        """A file that is too large is left out."""
        sizes = {}
        for row in self._git("cat-file", "--batch-check", given=_records(*blobs)).splitlines():
            if row.endswith(b" missing"):
                raise self._incomplete()
            blob, _, digits = row.decode().split()
            if (size := int(digits)) <= MAX_FILE_BYTES:
                sizes[blob] = size
        if sum(sizes.values()) > MAX_STEP_BYTES:
            said = f"One commit changes more than {MAX_STEP_BYTES // 2**20} MiB of files"
            raise Skipped("too_large", f"{said}, which is too much to look for moved code in.")
        stream = BytesIO(self._git("cat-file", "--batch", given=_records(*sizes)))
        files = {}
        for blob, size in sizes.items():
            stream.readline()
            files[blob] = self._reader.lines_in(stream.read(size + 1)[:-1])
        return files

    def attributes(
        self, commit: str, paths: Collection[str], names: Sequence[str]
    ) -> dict[str, dict[str, str]]:
        self._git("read-tree", commit)
        given = _records(*paths, end="\0")
        listing = self._git("check-attr", "--cached", "--stdin", "-z", *names, given=given)
        found: dict[str, dict[str, str]] = {path: {} for path in paths}
        for path in (fields := iter(os.fsdecode(listing).split("\0")[:-1])):
            name, value = next(fields), next(fields)
            found[path][name] = value
        return found

    def hunks(self, pairs: Sequence[tuple[list[Line], list[Line]]]) -> list[list[Hunk]]:
        """Git's diff of each pair's keys. It sees the indentation, by which it places a hunk."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            for side, name in enumerate(("old", "new")):
                Path(folder, name).mkdir()
                for number, pair in enumerate(pairs):
                    text = "".join(map(_as_compared, pair[side]))
                    Path(folder, name, str(number)).write_bytes(text.encode(errors="surrogatepass"))
            options = ["--no-index", "--no-renames", "--histogram", "--text", "-w", "-U0"]
            patch = _git(Path(folder), "diff", *options, "old", "new", env=self._env, fine=(0, 1))
        found: list[list[Hunk]] = [[] for _ in pairs]
        for file, old_start, old_count, new_start, new_count in _HUNK.findall(patch):
            if file:
                current = found[int(file)]
            else:
                current.append((_span(old_start, old_count), _span(new_start, new_count)))
        return found


def _as_compared(line: Line) -> str:
    """`-w` ignores spaces, so another sign keeps the words apart."""
    indentation = line.text[: len(line.text) - len(line.text.lstrip(" \t"))]
    return f"{indentation}{line.key.replace(' ', _GAP)}\n"


def _span(start: bytes, count: bytes) -> range:
    """An empty span is numbered by the line before it."""
    length = int(count or 1)
    first = int(start) - bool(length)
    return range(first, first + length)
