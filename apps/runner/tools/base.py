"""What every tool is, and what it has to work with."""

import os
import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from apps.codeintel.errors import EditRefused
from apps.core.schemas import plain_schema
from apps.runner.protocol import MAX_SCREENED_PATHS, Brief, ToolCall, shares_a_tree
from apps.runner.tools.names import short_name
from apps.runner.tools.notes import Notes
from apps.runner.tools.platform import PlatformClient, ToolError

MAX_RESULT_CHARACTERS = 28_000
MAX_FILE_BYTES = 5 * 2**20

FilePath = Annotated[str, Field(description="Relative to the repository's root.")]
Folder = Annotated[str, Field(description="A folder or a file to look in.")]
EntityName = Annotated[
    str, Field(description="`function:NAME`, `class:NAME` or `method:CLASS.NAME`.")
]


@dataclass(frozen=True)
class Workbench:
    platform: PlatformClient
    brief: Brief
    notes: Notes

    @property
    def is_shared(self) -> bool:
        return shares_a_tree(self.brief.tools)


class Tool(BaseModel):
    """The model is shown its docstring and its fields, under its class's name in snake case."""

    model_config = ConfigDict(defer_build=True, json_schema_extra=plain_schema)

    runs_commands: ClassVar[bool] = False
    """If so, it needs the environment's services."""

    @classmethod
    def tool_name(cls) -> str:
        return re.sub(r"\B([A-Z])", r"_\1", cls.__name__).lower()

    @classmethod
    def description(cls) -> str:
        return " ".join((cls.__doc__ or "").split())

    @classmethod
    def parameters(cls) -> dict[str, Any]:
        return {k: v for k, v in cls.model_json_schema().items() if k != "description"}

    @abstractmethod
    def perform(self, bench: Workbench) -> str: ...

    def outcome(self, bench: Workbench) -> str:
        """What the model is told. Every failure that it can do something about is a `ToolError`."""
        try:
            return self.perform(bench)
        except EditRefused as refusal:
            raise ToolError(refusal.message, code=refusal.code) from None
        except (OSError, ValueError) as error:
            raise ToolError(str(error)) from None

    def allowed(self, bench: Workbench, path: str, action: str = "file.read") -> str:
        """The ruling is on where the path leads, so that a link cannot stand in for its target."""
        target, tool = resolved(path), short_name(self.tool_name())
        bench.platform.require(ToolCall(action, target, tool, asks_permit=action == "file.write"))
        return target

    def readable(self, bench: Workbench, paths: Iterable[str]) -> Iterator[str]:
        """Those that a ruling would let it read. It asks about no more than it has to."""
        waiting = iter(paths)
        while batch := list(islice(waiting, MAX_SCREENED_PATHS)):
            yield from bench.platform.readable(batch, tool=short_name(self.tool_name()))


def resolved(path: str) -> str:
    """With links followed, and relative to the tree if it is inside."""
    real = Path(os.path.realpath(path))
    return str(real.relative_to(Path.cwd()) if real.is_relative_to(Path.cwd()) else real)


def content_of(path: str) -> bytes:
    if not os.path.isfile(path):
        raise ToolError(f"{path} is not a file. List the files to find it.", code="missing_file")
    if os.path.getsize(path) > MAX_FILE_BYTES:
        raise ToolError(f"{path} is over 5 MiB. Only a command can work on it.", code="too_large")
    return Path(path).read_bytes()


def as_text(path: str, content: bytes) -> str:
    """Undecodable bytes and line ends survive a round trip through `as_bytes`."""
    if b"\0" in content:
        raise ToolError(f"{path} is not a text file.", code="not_text")
    return content.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def lines_of(text: str) -> list[str]:
    """As compilers and git count them: a form feed, say, ends no line."""
    return re.split(r"\r\n?|\n", text.removesuffix("\n").removesuffix("\r")) if text else []


def bounded(lines: Iterable[str], *, nothing: str, advice: str = "Name a narrower path.") -> str:
    """As many of the lines as one result holds. The rest are never worked out."""
    shown, room = list[str](), MAX_RESULT_CHARACTERS
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            return "\n".join([*shown, f"[There is more. {advice}]"])
        shown.append(line)
    return "\n".join(shown) or f"[{nothing}]"
