"""Tools that read and search files as text."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import islice

from pydantic import Field

from apps.runner.tools import freshness
from apps.runner.tools.base import (
    MAX_RESULT_CHARACTERS,
    FilePath,
    Folder,
    Tool,
    Workbench,
    as_text,
    bounded,
    content_of,
    lines_of,
)
from apps.runner.tools.platform import ToolError
from apps.runner.tools.tree import contents_of, files_in

_MAX_LINE_CHARACTERS = 1000
_MAX_FILES_SEARCHED = 30
_MAX_MATCHES_PER_FILE = 20
_MAX_FILES_LISTED = 500
_MAX_GLOBS = 100


class ReadFile(Tool):
    """Read a text file. Each line comes after its number and a tab, which are not in the file."""

    path: FilePath
    start_line: int = Field(default=1, ge=1, description="Where to start in a long file.")
    end_line: int = Field(default=0, ge=0, description="The last line to show, if not the file's.")

    def perform(self, bench: Workbench) -> str:
        path = self.allowed(bench, self.path)
        return page_of(bench, path, content_of(path), self.start_line, self.end_line)


def page_of(bench: Workbench, path: str, content: bytes, first: int, last: int) -> str:
    lines = lines_of(as_text(path, content).removeprefix("\ufeff"))
    wanted = lines[first - 1 : last or None]
    shown, room = list[str](), MAX_RESULT_CHARACTERS
    for number, line in enumerate(wanted, first):
        if room < 0:
            break
        cut = " [The line goes on.]" if len(line) > _MAX_LINE_CHARACTERS else ""
        shown.append(f"{number}\t{line[:_MAX_LINE_CHARACTERS]}{cut}")
        room -= len(shown[-1]) + 1
    rest = first + len(shown)
    freshness.note_read(bench, path, content, range(first, rest), of=len(lines))
    if len(shown) < len(wanted):
        shown.append(f"[The file has {len(lines)} lines. Go on with start_line={rest}.]")
    return "\n".join(shown) or f"[Nothing there. The file has {len(lines)} lines.]"


class GlobFiles(Tool):
    """List the files whose paths match a pattern. Those that git ignores are left out."""

    pattern: str = Field(
        default="*",
        max_length=500,
        description="Such as `src/**/*.{ts,tsx}`. With no slash, it matches a name in any folder.",
    )
    path: Folder = "."

    def perform(self, bench: Workbench) -> str:
        folder = self.allowed(bench, self.path)
        files = self.readable(bench, _matching(self.pattern, folder))
        shown = list(islice(files, _MAX_FILES_LISTED))
        more = ["[There are more. Name a folder.]"] if next(files, None) else []
        return bounded([*shown, *more], nothing="No files.")


class GrepSearch(Tool):
    """Find lines that match a regular expression. Files that git ignores are left out."""

    pattern: str = Field(min_length=1, description="A Python regular expression.")
    path: Folder = "."
    glob: str = Field(default="*", max_length=500, description="Only in such files, as `*.py`.")

    def perform(self, bench: Workbench) -> str:
        files = _matching(self.glob, self.allowed(bench, self.path))
        try:
            pattern = re.compile(self.pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise ToolError(f"The pattern is not a regular expression: {error}") from None
        return bounded(self._shown(bench, files, pattern), nothing="No matches.")

    def _shown(self, bench: Workbench, files: list[str], pattern: re.Pattern[str]) -> Iterator[str]:
        """Each file that is quoted has a ruling. After a denial, the rest are screened first."""
        room, readable = _MAX_FILES_SEARCHED, None
        for path, content in contents_of(files):
            if not (found := _matches(path, content, pattern)):
                continue
            if readable is not None and path not in readable:
                continue
            try:
                self.allowed(bench, path)
            except ToolError:
                readable = set(self.readable(bench, files[files.index(path) + 1 :]))
                continue
            yield from found[:_MAX_MATCHES_PER_FILE]
            if len(found) > _MAX_MATCHES_PER_FILE:
                yield f"[{len(found) - _MAX_MATCHES_PER_FILE} more in {path}.]"
            if not (room := room - 1):
                yield "[There may be more. Narrow the pattern or the path.]"
                return


def _matches(path: str, content: bytes, pattern: re.Pattern[str]) -> list[str]:
    lines = [] if b"\0" in content else lines_of(content.decode("utf-8-sig", "replace"))
    return [f"{path}:{n}: {line[:300]}" for n, line in enumerate(lines, 1) if pattern.search(line)]


def _matching(glob: str, folder: str) -> list[str]:
    """A pattern with a slash may start at the folder or at the root."""
    above = [[], folder.split("/")]
    patterns = [
        [*start, *each.split("/")] if "/" in each else ["**", each]
        for each in islice(_spelt_out(glob.removeprefix("./") or "*"), _MAX_GLOBS)
        for start in above
    ]
    return [path for path in files_in(folder) if any(_fits(path, each) for each in patterns)]


def _spelt_out(glob: str) -> Iterator[str]:
    if not (choice := re.search(r"\{([^{}]*,[^{}]*)\}", glob)):
        yield glob
        return
    for each in choice[1].split(","):
        yield from _spelt_out(glob[: choice.start()] + each + glob[choice.end() :])


def _fits(path: str, pattern: list[str]) -> bool:
    parts, reached = path.split("/"), {0}
    for each in pattern:
        if each == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(parts) and fnmatchcase(parts[n], each)}
        if not reached:
            return False
    return len(parts) in reached
