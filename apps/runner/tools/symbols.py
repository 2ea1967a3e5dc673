"""Tools that read source files by their entities."""

import json
import tomllib
from collections.abc import Callable
from pathlib import PurePath

from pydantic import Field

from apps.codeintel.entities import entities_in, find, is_supported, require_sound
from apps.codeintel.errors import EditRefused
from apps.codeintel.repomap import DEFAULT_BUDGET, repo_map
from apps.runner.tools.base import (
    MAX_RESULT_CHARACTERS,
    EntityName,
    FilePath,
    Folder,
    Tool,
    Workbench,
    bounded,
    content_of,
    resolved,
)
from apps.runner.tools.reading import page_of
from apps.runner.tools.tree import contents_of, files_in

_MAX_FILES_MAPPED = 2000
_DATA_FORMATS: dict[str, Callable[[str], object]] = {".json": json.loads, ".toml": tomllib.loads}


class GetFileSymbols(Tool):
    """List a source file's functions, classes and methods, with their lines and signatures."""

    path: FilePath

    def perform(self, bench: Workbench) -> str:
        path = self.allowed(bench, self.path)
        rows = (
            f"{each.start_line}-{each.end_line}\t{each.name}\t{each.signature}"
            for each in entities_in(path, content_of(path))
        )
        return bounded(rows, nothing="It defines nothing.", advice="Search the file for a name.")


class GetRepoMap(Tool):
    """See the repository on one page: by file, the signatures that the rest of it uses most."""

    path: Folder = "."
    focus: list[str] = Field(default=[], description="Files whose neighbours matter most to you.")
    max_characters: int = Field(default=DEFAULT_BUDGET, ge=200, le=MAX_RESULT_CHARACTERS)

    def perform(self, bench: Workbench) -> str:
        sources = filter(is_supported, files_in(self.allowed(bench, self.path)))
        focus = set(map(resolved, self.focus))
        nearest = sorted(sources, key=lambda path: (path not in focus, path.count("/")))
        files = contents_of(self.readable(bench, nearest[:_MAX_FILES_MAPPED]))
        page = repo_map(files, budget=self.max_characters, focus=focus).rstrip()
        if len(nearest) > _MAX_FILES_MAPPED:
            page += f"\n[This covers the top {_MAX_FILES_MAPPED:,} files. Name a folder for more.]"
        return page or "[No source file there defines anything.]"


class ReadEntity(Tool):
    """Read one function, class or method. Each line comes after its number and a tab."""

    path: FilePath
    entity: EntityName

    def perform(self, bench: Workbench) -> str:
        path = self.allowed(bench, self.path)
        entity = find(path, content := content_of(path), self.entity)
        if not entity.text:
            return f"[{path} has no {entity.name}.]"
        return page_of(bench, path, content, entity.start_line, entity.end_line)


class CheckSyntax(Tool):
    """Say whether a source, JSON or TOML file parses and defines no name twice. Nothing is run."""

    path: FilePath

    def perform(self, bench: Workbench) -> str:
        path = self.allowed(bench, self.path)
        return _fault_in(path, content_of(path)) or f"{path} parses."


def _fault_in(path: str, content: bytes) -> str:
    try:
        if parse := _DATA_FORMATS.get(PurePath(path).suffix):
            parse(content.decode("utf-8-sig"))
        else:
            require_sound(path, b"", content)
    except (ValueError, RecursionError) as error:
        return f"{path} does not parse: {error}"
    except EditRefused as refusal:
        if refusal.code not in ("broken_parse", "duplicate_entity"):
            raise
        return refusal.message.replace(" would ", " does ", 1)
    return ""
