"""Tools that read source files through the session's index. Each is screened first."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from apps.codeintel.entities import is_supported
from apps.codeintel.errors import EditRefused
from apps.codeintel.graph import Graph
from apps.codeintel.index import Index, index_at
from apps.codeintel.indexed import IndexedFile
from apps.codeintel.resolving import is_manifest
from apps.runner.tools.base import Tool, Workbench, content_of
from apps.runner.tools.tree import contents_of, files_in, sources_in

MAX_FILES = 5000


@dataclass
class Surveyor:
    """The tree as one call may see it, with its uncommitted edits."""

    tool: Tool
    bench: Workbench
    index: Index
    is_partial: bool = False

    def allowed(self, path: str) -> str:
        return self.tool.allowed(self.bench, path)

    def file(self, path: str) -> IndexedFile:
        path = self.allowed(path)
        return IndexedFile(path, content_of(path), self.index)

    def holding(self, word: str, folder: str = ".") -> Iterator[IndexedFile]:
        return self._read(sources_in(self.allowed(folder), holding=[word]))

    def files(self, folder: str = ".", *, first: Collection[str] = ()) -> list[IndexedFile]:
        """If there are too many, those in `first`, and then those nearest the root."""
        sources = filter(is_supported, files_in(self.allowed(folder)))
        nearest = sorted(sources, key=lambda path: (path not in first, path.count("/")))
        self.is_partial = len(nearest) > MAX_FILES
        return list(self._read(sorted(nearest[:MAX_FILES])))

    def graph(self, files: Iterable[IndexedFile], *imported: str) -> Graph:
        manifests = self.tool.readable(self.bench, filter(is_manifest, files_in(".")))
        return Graph.of(files, dict.fromkeys(imported, b"") | dict(contents_of(manifests)))

    def _read(self, paths: Iterable[str]) -> Iterator[IndexedFile]:
        for path, content in contents_of(self.tool.readable(self.bench, paths)):
            with suppress(EditRefused):
                yield IndexedFile(path, content, self.index)


class Survey(Tool):
    @abstractmethod
    def report(self, tree: Surveyor) -> str: ...

    def perform(self, bench: Workbench) -> str:
        with index_at(bench.notes.index) as index:
            report = self.report(tree := Surveyor(self, bench, index))
        rest = f"\n[This covers only {MAX_FILES:,} source files. Name a narrower path.]"
        return report + rest if tree.is_partial else report
