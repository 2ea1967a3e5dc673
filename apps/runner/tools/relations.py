"""Tools that follow a name through the repository. They go by names, and work out no types."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath
from typing import Annotated, TypeVar

from pydantic import Field

from apps.codeintel import names
from apps.codeintel.entities import Entity, entities_in, find
from apps.codeintel.errors import EditRefused
from apps.codeintel.references import Import, Reference, calls_in, imports_in, references_to
from apps.runner.tools.base import (
    EntityName,
    FilePath,
    Folder,
    Tool,
    Workbench,
    bounded,
    content_of,
)
from apps.runner.tools.tree import contents_of, sources_in

T = TypeVar("T")
Name = Annotated[
    str, Field(min_length=1, max_length=1000, description="Such as `total` or `Cart.total`.")
]

_TEST_FILE = re.compile(
    r"(^|/)(tests?|__tests__|specs?)/|(^|/)test_|[._](test|spec)s?\.|Tests?\.java$|(^|/)tests?\."
)
_STANDS_FOR_ITS_FOLDER = ("__init__", "index", "mod", "lib")
_MAX_CALLS = 200


class Survey(Tool):
    def across(
        self,
        bench: Workbench,
        folder: str,
        words: Collection[str],
        look: Callable[[str, bytes], Iterable[T]],
    ) -> Iterator[tuple[str, T]]:
        """What `look` finds in each readable source file that has one of the words."""
        candidates = sources_in(self.allowed(bench, folder), holding=words)
        for path, content in contents_of(self.readable(bench, candidates)):
            with suppress(EditRefused):
                yield from ((path, each) for each in look(path, content))

    def references(
        self, bench: Workbench, folder: str, name: str
    ) -> Iterator[tuple[str, Reference]]:
        word = _parts_of(name)[-1]
        return self.across(bench, folder, [word], partial(references_to, name=word))


class FindDefinition(Survey):
    """Find where a function, class or method is defined."""

    name: Name
    path: Folder = "."

    def perform(self, bench: Workbench) -> str:
        wanted = _parts_of(self.name)

        def is_it(entity: Entity) -> bool:
            return names.path_of(entity.name)[-len(wanted) :] == wanted

        found = self.across(bench, self.path, wanted[-1:], entities_in)
        rows = (f"{p}:{e.start_line}: {e.name}: {e.signature}" for p, e in found if is_it(e))
        return bounded(rows, nothing="No function, class or method has that name.")


class FindReferences(Survey):
    """Find where code uses a name. Comments and strings are left out, and namesakes are not."""

    name: Name
    path: Folder = "."

    def perform(self, bench: Workbench) -> str:
        found = self.references(bench, self.path, self.name)
        rows = (f"{p}:{r.line}: in {r.entity}: {r.text}" for p, r in found if not r.is_definition)
        return bounded(rows, nothing="Nothing uses that name.")


class FindTests(Survey):
    """Find the tests that use a function, class or method by name."""

    name: Name
    path: Folder = "."

    def perform(self, bench: Workbench) -> str:
        first_uses: dict[tuple[str, str], int] = {}
        for path, use in self.references(bench, self.path, self.name):
            is_a_test = _TEST_FILE.search(path) or re.search(r":tests?[._]", use.entity)
            if is_a_test and not use.is_definition:
                first_uses.setdefault((path, use.entity), use.line)
        rows = (f"{path}:{line}: {entity}" for (path, entity), line in first_uses.items())
        return bounded(rows, nothing="No test uses that name.")


class GetCallGraph(Survey):
    """List what a function, class or method calls, and what calls anything of its name."""

    path: FilePath
    entity: EntityName

    def perform(self, bench: Workbench) -> str:
        return bounded(self._rows(bench), nothing="", advice="Use `find_references` on a folder.")

    def _rows(self, bench: Workbench) -> Iterator[str]:
        path = self.allowed(bench, self.path)
        entity = find(path, content := content_of(path), self.entity)
        calls, word = calls_in(path, content, entity.name), names.path_of(entity.name)[-1]
        yield f"{entity.name} calls:" if calls else f"{entity.name} calls nothing."
        yield from (f"  {path}:{call.line}: {call.callee}" for call in calls[:_MAX_CALLS])
        if len(calls) > _MAX_CALLS:
            yield f"  [{len(calls) - _MAX_CALLS} more.]"

        def callers(path: str, content: bytes) -> Iterator[Reference]:
            lines = {c.line for c in calls_in(path, content, names.MODULE) if c.name == word}
            return (use for use in references_to(path, content, word) if use.line in lines)

        rows = [f"  {p}:{r.line}: {r.entity}" for p, r in self.across(bench, ".", [word], callers)]
        yield "It is called by:" if rows else "Nothing calls it by name."
        yield from rows


class GetImports(Tool):
    """List what a source file imports."""

    path: FilePath

    def perform(self, bench: Workbench) -> str:
        path = self.allowed(bench, self.path)
        rows = (f"{each.line}\t{_spelt(each)}" for each in imports_in(path, content_of(path)))
        return bounded(rows, nothing="It imports nothing.", advice="Read the file.")


class GetDependents(Survey):
    """List the source files that import this one, going by how their imports spell its path."""

    path: FilePath

    def perform(self, bench: Workbench) -> str:
        path = self.allowed(bench, self.path)
        content_of(path)
        module = _module_of(PurePosixPath(path))
        found = self.across(bench, ".", module[-1:] or ("",), imports_in)
        rows = (
            f"{importer}:{each.line}: {_spelt(each)}"
            for importer, each in found
            if importer != path and _leads_to(module, each, importer)
        )
        return bounded(rows, nothing="Nothing imports it.", advice="Use `find_references`.")


def _parts_of(name: str) -> tuple[str, ...]:
    return names.path_of(name if re.match(r"\w+:(?!:)", name) else f"function:{_dotted(name)}")


def _dotted(name: str) -> str:
    return name.strip().replace("::", ".")


def _spelt(each: Import) -> str:
    what = f"{each.name} from {each.module}" if each.name else each.module
    return f"{what} as {each.alias}" if each.alias not in ("", each.name, each.module) else what


def _module_of(file: PurePosixPath) -> tuple[str, ...]:
    is_its_folder = file.stem in _STANDS_FOR_ITS_FOLDER or file.suffix == ".go"
    return (file.parent if is_its_folder else file.with_suffix("")).parts


def _leads_to(module: tuple[str, ...], imported: Import, importer: str) -> bool:
    folder, written = posixpath.dirname(importer), imported.module
    if importer.endswith(".py") and (dots := len(written) - len(written.lstrip("."))):
        steps = [*[".."] * (dots - 1), *written[dots:].split(".")]
        there = PurePosixPath(posixpath.normpath(posixpath.join(folder, *steps)))
        return module in (there.parts, (*there.parts, imported.name))
    if written.startswith("."):
        there = PurePosixPath(posixpath.normpath(posixpath.join(folder, written)))
        return module == there.parts or (bool(there.name) and module == _module_of(there))
    parts = tuple(re.split(r"/" if "/" in written else r"::|\.", written))
    parts = tuple(each for each in parts if each not in ("crate", "self", "super", "@", "~"))
    return any(_end_alike(module, each) for each in (parts, (*parts, imported.name)))


def _end_alike(a: tuple[str, ...], b: tuple[str, ...]) -> bool:
    """An import leaves out a source root, such as `src`, or in Go adds the module's address."""
    shared = min(len(a), len(b))
    return shared > 0 and a[-shared:] == b[-shared:]
