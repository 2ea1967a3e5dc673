"""Tools that read source files by their entities."""

import json
import tomllib
from collections.abc import Callable
from pathlib import PurePath

from pydantic import Field

from apps.codeintel.entities import find, require_sound
from apps.codeintel.errors import EditRefused
from apps.codeintel.repomap import BYTES_IN_A_TOKEN, DEFAULT_BUDGET, repo_map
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
from apps.runner.tools.surveys import Survey, Surveyor

_DATA_FORMATS: dict[str, Callable[[str], object]] = {".json": json.loads, ".toml": tomllib.loads}


class GetFileSymbols(Survey):
    """List a source file's functions, classes and methods, with their lines and signatures."""

    path: FilePath

    def report(self, tree: Surveyor) -> str:
        rows = (
            f"{each.start_line}-{each.end_line}\t{each.name}\t{each.signature}"
            for each in tree.file(self.path).symbols
        )
        return bounded(rows, nothing="It defines nothing.", advice="Search the file for a name.")


class GetRepoMap(Survey):
    """See the repository on one page: by file, the signatures that the rest of it uses most."""

    path: Folder = "."
    focus: list[str] = Field(default=[], description="Files whose neighbours matter most to you.")
    max_characters: int = Field(default=DEFAULT_BUDGET, ge=200, le=MAX_RESULT_CHARACTERS)
    max_tokens: int = Field(default=0, ge=0, description="A budget in place of `max_characters`.")

    def report(self, tree: Surveyor) -> str:
        focus = set(map(resolved, self.focus))
        files = tree.files(self.path, first=focus)
        budget = min(
            self.max_tokens * BYTES_IN_A_TOKEN or self.max_characters, MAX_RESULT_CHARACTERS
        )
        page = repo_map(files, tree.graph(files), budget=budget, focus=focus).rstrip()
        if not page and any(file.symbols for file in files):
            return "[Nothing fits. Give a larger budget.]"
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
