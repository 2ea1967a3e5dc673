"""Tools that follow a name through the repository. They go by names, and work out no types."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import Field

from apps.codeintel import names
from apps.codeintel.entities import find
from apps.codeintel.paths import is_test
from apps.runner.tools.base import EntityName, FilePath, Folder, bounded, content_of
from apps.runner.tools.surveys import Survey, Surveyor
from apps.runner.tools.tree import sources_in

Name = Annotated[
    str, Field(min_length=1, max_length=1000, description="Such as `total` or `Cart.total`.")
]

_STANDS_FOR_ITS_FOLDER = ("__init__", "index", "mod", "lib")
_MAX_CALLS = 200


class FindDefinition(Survey):
    """Find where a function, class or method is defined."""

    name: Name
    path: Folder = "."

    def report(self, tree: Surveyor) -> str:
        wanted = parts_of(self.name)
        rows = (
            f"{file.path}:{each.start_line}: {each.name}: {each.signature}"
            for file in tree.holding(wanted[-1], self.path)
            for each in file.symbols
            if each.path[-len(wanted) :] == wanted
        )
        return bounded(rows, nothing="No function, class or method has that name.")


class FindReferences(Survey):
    """Find where code uses a name. Comments and strings are left out, and namesakes are not."""

    name: Name
    path: Folder = "."

    def report(self, tree: Surveyor) -> str:
        word = parts_of(self.name)[-1]
        rows = (
            f"{file.path}:{use.line}: in {use.entity}: {file.line(use.line)}"
            for file in tree.holding(word, self.path)
            for use in file.uses_of(word)
            if not use.is_definition
        )
        return bounded(rows, nothing="Nothing uses that name.")


class FindTests(Survey):
    """Find the tests that use a function, class or method by name."""

    name: Name
    path: Folder = "."

    def report(self, tree: Surveyor) -> str:
        word = parts_of(self.name)[-1]
        first_uses: dict[tuple[str, str], int] = {}
        for file in tree.holding(word, self.path):
            for use in file.uses_of(word):
                is_a_test = is_test(file.path) or re.search(r":tests?[._]", use.entity)
                if is_a_test and not use.is_definition:
                    first_uses.setdefault((file.path, use.entity), use.line)
        rows = (f"{path}:{line}: {entity}" for (path, entity), line in first_uses.items())
        return bounded(rows, nothing="No test uses that name.")


class GetCallGraph(Survey):
    """List what a function, class or method calls, and what calls anything of its name."""

    path: FilePath
    entity: EntityName

    def report(self, tree: Surveyor) -> str:
        return bounded(self._rows(tree), nothing="", advice="Use `find_references` on a folder.")

    def _rows(self, tree: Surveyor) -> Iterator[str]:
        file = tree.file(self.path)
        entity = next((each for each in file.symbols if each.name == self.entity), None) or find(
            file.path, content_of(file.path), self.entity
        )
        calls = [each for each in file.calls if entity.start_line <= each.line <= entity.end_line]
        yield f"{entity.name} calls:" if calls else f"{entity.name} calls nothing."
        yield from (f"  {file.path}:{call.line}: {call.callee}" for call in calls[:_MAX_CALLS])
        if len(calls) > _MAX_CALLS:
            yield f"  [{len(calls) - _MAX_CALLS} more.]"

        word = names.path_of(entity.name)[-1]
        callers = [
            f"  {other.path}:{call.line}: {call.entity}"
            for other in tree.holding(word)
            for call in other.calls
            if call.name == word
        ]
        yield "It is called by:" if callers else "Nothing calls it by name."
        yield from dict.fromkeys(callers)


class GetImports(Survey):
    """List what a source file imports."""

    path: FilePath

    def report(self, tree: Surveyor) -> str:
        written = (each for each in tree.file(self.path).imports if not each.is_implied)
        rows = (f"{each.line}\t{each}" for each in written)
        return bounded(rows, nothing="It imports nothing.", advice="Read the file.")


class GetDependents(Survey):
    """List the source files that import this one."""

    path: FilePath

    def report(self, tree: Surveyor) -> str:
        content_of(path := tree.allowed(self.path))
        likely = sources_in(".", holding=[_module_name(PurePosixPath(path))])
        files = tree.files(first={path, *likely})
        graph = tree.graph(files, path)
        rows = (
            f"{file.path}:{each.line}: {each}"
            for file in files
            for each, target in graph.resolved(file.path)
            if target == path
        )
        return bounded(rows, nothing="Nothing imports it.", advice="Use `find_references`.")


def parts_of(name: str) -> tuple[str, ...]:
    return names.path_of(name if re.match(r"\w+:(?!:)", name) else f"function:{_dotted(name)}")


def _dotted(name: str) -> str:
    return name.strip().replace("::", ".")


def _module_name(file: PurePosixPath) -> str:
    is_its_folder = file.stem in _STANDS_FOR_ITS_FOLDER or file.suffix == ".go"
    return file.parent.name if is_its_folder else file.stem
