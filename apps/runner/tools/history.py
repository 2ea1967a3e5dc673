"""Tools that read what git knows."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from apps.codeintel.entities import changed_between
from apps.codeintel.errors import EditRefused
from apps.runner.tools.base import FilePath, Folder, Tool, Workbench, bounded, lines_of
from apps.runner.tools.platform import ToolError
from apps.runner.tools.tree import contents_of, git, paths_from
from apps.runner.tools.writing import unified_diff

Since = Annotated[
    str,
    Field(
        pattern=r"^([\w@][\w./~^@-]{0,200})?$",
        description="A commit or a branch. If empty, where the work on this ticket began.",
    ),
]

_MAX_LINE_CHARACTERS = 1000
_DIFF = ["diff", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color"]
_BLAMED_LINE = re.compile(
    r"^(\w{8})\w+ \d+ (\d+).*\nauthor (.*)\n.*\nauthor-time (-?\d+)\n(?:[^\t].*\n)*\t(.*)", re.M
)


class Comparison(Tool):
    path: Folder = "."
    since: Since = ""

    def changes(self, bench: Workbench) -> tuple[str, list[str], set[str]]:
        """The commit, the readable files that differ from it, and those that git has yet to add."""
        folder = self.allowed(bench, self.path)
        commit = _commit_named(self.since or bench.brief.base or "HEAD")
        new = set(paths_from("ls-files", "-oz", "--exclude-standard", "--", folder))
        changed = new.union(paths_from(*_DIFF, "--name-only", "-z", commit, "--", folder))
        return commit, list(self.readable(bench, sorted(changed))), new


class GitDiff(Comparison):
    """Show how the files differ from a commit. Uncommitted changes and new files count."""

    def perform(self, bench: Workbench) -> str:
        commit, paths, new = self.changes(bench)
        diffs = (_as_added(path) if path in new else _diff_of(path, commit) for path in paths)
        lines = (line[:_MAX_LINE_CHARACTERS] for diff in diffs for line in lines_of(diff))
        return bounded(lines, nothing="Nothing has changed.")


class ChangedEntities(Comparison):
    """List by file the functions, classes and methods that differ from a commit."""

    def perform(self, bench: Workbench) -> str:
        commit, paths, _ = self.changes(bench)
        rows = (row for path in paths for row in _changes_to(path, commit))
        return bounded(rows, nothing="Nothing has changed.")


class GitLog(Tool):
    """List the latest commits that touch a path, each with its date, author and subject."""

    path: Folder = "."
    count: int = Field(default=20, ge=1, le=200)

    def perform(self, bench: Workbench) -> str:
        path = self.allowed(bench, self.path)
        log = git("log", f"-{self.count}", "--format=%h %as %an: %s", "--", path)
        rows = (line[:300] for line in lines_of(log.decode(errors="replace")))
        return bounded(rows, nothing="No commit touches that.", advice="Ask for fewer.")


class GitBlame(Tool):
    """Show, for each line of a file, the commit that last changed it, with its date and author."""

    path: FilePath
    start_line: int = Field(default=1, ge=1)
    line_count: int = Field(default=100, ge=1, le=1000)

    def perform(self, bench: Workbench) -> str:
        path, span = self.allowed(bench, self.path), f"-L{self.start_line},+{self.line_count}"
        blame = git("blame", "--line-porcelain", "--no-textconv", span, "--", path)
        rows = (
            f"{number}\t{commit} {datetime.fromtimestamp(int(time), UTC).date()} {author}\t"
            + text.removesuffix("\r")[:_MAX_LINE_CHARACTERS]
            for commit, number, author, time, text in _BLAMED_LINE.findall(
                blame.decode(errors="replace")
            )
        )
        return bounded(rows, nothing="The file is empty.", advice="Ask for fewer lines.")


def _commit_named(name: str) -> str:
    """Only a commit will do: in a tree of another folder, a file would go by another path."""
    try:
        return git("rev-parse", "--verify", f"{name}^{{commit}}").decode().strip()
    except ToolError:
        raise ToolError(f"There is no commit {name}. Look in the log for one.") from None


def _diff_of(path: str, commit: str) -> str:
    """Without what lies beneath the path, should it have been a folder."""
    exactly = [f":(literal){path}", f":(exclude,literal){path}/"]
    diff = git("--no-literal-pathspecs", *_DIFF, commit, "--", *exactly)
    return diff.decode(errors="replace")


def _as_added(path: str) -> str:
    content = dict(contents_of([path])).get(path)
    diff = "" if content is None else unified_diff(path, None, content)
    return diff or f"{path} is new."


def _changes_to(path: str, commit: str) -> Iterator[str]:
    before, after = None, dict(contents_of([path])).get(path, b"")
    with suppress(ToolError):
        before = git("cat-file", "blob", f"{commit}:{path}")
    state = "deleted" if not os.path.lexists(path) else "created" if before is None else "changed"
    yield f"{path}: {state}"
    with suppress(EditRefused):
        changes = changed_between(path, before or b"", after)
        yield from (f"  created {name}" for name in changes.created)
        yield from (f"  changed {name}" for name in changes.changed)
        yield from (f"  removed {name}" for name in changes.removed)
