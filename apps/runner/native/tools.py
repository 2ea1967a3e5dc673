"""The native agent's tools. Each class is what the model is shown, and each asks before it acts."""

import os
import re
import shutil
import subprocess
import time
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from apps.runner import process
from apps.runner.native.platform import PlatformClient, ToolError
from apps.runner.protocol import DATA_HELP, ToolCall, Verdict, as_json_text

_MAX_FILE_BYTES = 5 * 2**20
_MAX_READ_CHARACTERS = 28_000
_MAX_LINE_CHARACTERS = 1000
_MAX_FILES_SEARCHED = 30
_MAX_MATCHES_PER_FILE = 20
_MAX_FILES_LISTED = 500
_MAX_OUTPUT_CHARACTERS = 200_000


class Tool(BaseModel):
    @abstractmethod
    def perform(self, platform: PlatformClient) -> str: ...


def _allowed_path(platform: PlatformClient, action: str, path: str | Path, tool: str) -> Path:
    """The ruling is on where the path leads, so that a link cannot stand in for its target."""
    real = Path(os.path.realpath(path))
    named = real.relative_to(Path.cwd()) if real.is_relative_to(Path.cwd()) else real
    platform.require(ToolCall(action, str(named), tool))
    return real


def _text_of(path: Path) -> str:
    """Undecodable bytes and line ends survive a round trip through `_save`."""
    if not path.is_file():
        raise ToolError(f"{path.name} is not a file. Use `search` with no pattern to list files.")
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise ToolError(f"{path.name} is over 5 MiB. Use `run` to look at a part of it.")
    content = path.read_bytes()
    if b"\0" in content:
        raise ToolError(f"{path.name} is not a text file.")
    return content.decode(errors="surrogateescape")


def _save(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="surrogateescape"))


class Read(Tool):
    """Read a text file. Each line comes after its number and a tab, which are not in the file."""

    path: str = Field(description="Relative to the repository's root.")
    start_line: int = Field(default=1, ge=1, description="Where to start in a long file.")

    def perform(self, platform: PlatformClient) -> str:
        lines = _text_of(_allowed_path(platform, "file.read", self.path, "read")).splitlines()
        shown, room = [], _MAX_READ_CHARACTERS
        for number, line in enumerate(lines[self.start_line - 1 :], self.start_line):
            if room < 0:
                shown.append(f"[The file has {len(lines)} lines. Go on with start_line={number}.]")
                break
            shown.append(f"{number}\t{line[:_MAX_LINE_CHARACTERS]}")
            room -= len(shown[-1]) + 1
        return "\n".join(shown) or f"[Nothing there. The file has {len(lines)} lines.]"


class Search(Tool):
    """Find lines that match a regular expression, or with no pattern, list files.

    Files that git ignores are left out.
    """

    pattern: str = Field(default="", description="A Python regular expression.")
    path: str = Field(default=".", description="A folder or a file to look in.")

    def perform(self, platform: PlatformClient) -> str:
        files = self._files_in(_allowed_path(platform, "file.read", self.path, "search"))
        if not self.pattern:
            more = len(files) - _MAX_FILES_LISTED
            note = [f"[{more} more. Name a folder.]"] if more > 0 else []
            return "\n".join([*files[:_MAX_FILES_LISTED], *note]) or "[No files.]"
        try:
            pattern = re.compile(self.pattern)
        except re.error as error:
            raise ToolError(f"The pattern is not a regular expression: {error}") from None
        return "\n".join(self._matches(platform, files, pattern)) or "[No matches.]"

    def _files_in(self, folder: Path) -> list[str]:
        listing = subprocess.run(
            ["git", "--literal-pathspecs", "ls-files", "-coz", "--exclude-standard", "--", folder],
            capture_output=True,
        )
        if listing.returncode:
            raise ToolError(listing.stderr.decode(errors="replace"))
        return sorted(set(os.fsdecode(listing.stdout).split("\0")[:-1]))

    def _matches(
        self, platform: PlatformClient, files: list[str], pattern: re.Pattern[str]
    ) -> Iterator[str]:
        room = _MAX_FILES_SEARCHED
        for name in files:
            try:
                lines = enumerate(_text_of(Path(name)).splitlines(), 1)
                found = [f"{name}:{n}: {line[:300]}" for n, line in lines if pattern.search(line)]
                if found:  # A rule against reading a file also keeps its lines out of a search.
                    _allowed_path(platform, "file.read", name, "search")
            except (ToolError, OSError):
                continue
            yield from found[:_MAX_MATCHES_PER_FILE]
            room -= bool(found)
            if not room:
                yield "[There may be more. Narrow the pattern or the path.]"
                return


class Edit(Tool):
    """Replace one exact passage of a file. The passage must occur exactly once."""

    path: str = Field(description="Relative to the repository's root.")
    old: str = Field(min_length=1, description="The text as it is now, indentation included.")
    new: str

    def perform(self, platform: PlatformClient) -> str:
        path = _allowed_path(platform, "file.write", self.path, "edit")
        text, old, new = _text_of(path), self.old, self.new
        if "\r\n" in text and ("\n" not in old or old not in text):
            old, new = (re.sub(r"\r?\n", "\r\n", passage) for passage in (old, new))
        if (count := text.count(old)) != 1:
            advice = "Include more of the lines around it." if count else "Read the file again."
            raise ToolError(f"That passage occurs {count} times in {self.path}. {advice}")
        _save(path, text.replace(old, new))
        return f"Edited {self.path}."


class Write(Tool):
    """Create a file, or replace all of one. Missing folders are made."""

    path: str = Field(description="Relative to the repository's root.")
    content: str

    def perform(self, platform: PlatformClient) -> str:
        _save(_allowed_path(platform, "file.write", self.path, "write"), self.content)
        return f"Wrote {self.path}."


class Run(Tool):
    """Run a shell command in the repository's root. It has no network and no input."""

    command: str
    timeout_seconds: int = Field(default=300, ge=1, le=3600)

    def perform(self, platform: PlatformClient) -> str:
        platform.require(ToolCall("shell.run", self.command, "run"))
        deadline = time.monotonic() + self.timeout_seconds
        tail = process.Tail(_MAX_OUTPUT_CHARACTERS)
        code = process.run(
            process.Command([shutil.which("bash") or "/bin/sh", "-c", self.command], os.environ),
            on_output=tail.add,
            should_stop=lambda: time.monotonic() > deadline,
        )
        ending = f"Stopped after {self.timeout_seconds} s" if code is None else f"Exit code {code}"
        return f"{tail.text}\n[{ending}]"


class Finish(Tool):
    """End your turn with a verdict. Nothing that you call after this is carried out."""

    verdict: Verdict = Field(description="`blocked` means that only a person can get this moving.")
    summary: str = Field(
        description="What the next agent, and the person who signs off, will read."
    )
    data: Annotated[str, BeforeValidator(as_json_text)] = Field(default="", description=DATA_HELP)

    def perform(self, platform: PlatformClient) -> str:
        return platform.call_tool("finish", self.model_dump())  # The MCP door asks for the ruling.


TOOLS: dict[str, type[Tool]] = {
    tool.__name__.lower(): tool for tool in (Read, Search, Edit, Write, Run, Finish)
}
