"""Which file imports which. A file is read only when someone asks what it imports."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from apps.codeintel.imports import Import, note_on
from apps.codeintel.indexed import IndexedFile
from apps.codeintel.languages import language_of
from apps.codeintel.languages.base import When
from apps.codeintel.paths import is_borrowed, is_test, shared_depth
from apps.codeintel.resolving import BY_LANGUAGE
from apps.codeintel.resolving.base import Resolver

MAX_MANIFEST_BYTES = 200_000
_MAX_MODULE_CHARACTERS = 500
_STRONGEST_FIRST: list[str] = list(When)


class Link(NamedTuple):
    source: str
    target: str
    line: int
    when: str

    def __str__(self) -> str:
        return f"{self.source}:{self.line} imports {self.target}{note_on(self.when)}"

    @property
    def parts(self) -> tuple[str, str]:
        """What it joins, in the nearest folder that holds both ends. A folder ends in a slash."""
        depth = shared_depth(self.source, self.target) + 1
        return _part_of(self.source, depth), _part_of(self.target, depth)


class Graph:
    def __init__(
        self,
        paths: Collection[str],
        *,
        imports_of: Callable[[str], Iterable[Import]],
        content_of: Callable[[str], bytes],
        on_each_step: Callable[[], None] = lambda: None,
    ) -> None:
        """`paths` are those of source files and of manifests. `on_each_step` may stop a walk."""
        self.paths, self.on_each_step = paths, on_each_step
        self._imports_of, self._content_of = imports_of, content_of
        self._resolvers = {kind: kind(paths, self._text_of) for kind in BY_LANGUAGE.values()}
        self._links: dict[str, dict[str, Link]] = {}

    @classmethod
    def of(cls, files: Iterable[IndexedFile], others: dict[str, bytes]) -> "Graph":
        """`others` are manifests, and any file that is only to be imported."""
        by_path = {file.path: file for file in files}
        return cls(
            {*by_path, *others},
            imports_of=lambda path: by_path[path].imports if path in by_path else (),
            content_of=others.__getitem__,
        )

    @cached_property
    def sources(self) -> list[str]:
        return sorted(filter(is_structural, self.paths))

    def resolved(self, path: str) -> Iterator[tuple[Import, str]]:
        """Each of a source file's imports, with each other file that it leads to."""
        resolver = self._resolver_for(path)
        for each in self._imports_of(path):
            self.on_each_step()
            if len(each.module) <= _MAX_MODULE_CHARACTERS:
                yield from ((each, to) for to in resolver.targets(path, each) if to != path)

    def links_from(self, path: str) -> dict[str, Link]:
        """Those that make up the architecture, by target."""
        self.on_each_step()
        if path not in self._links:
            links: dict[str, Link] = {}
            found = self.resolved(path) if path in self.paths and is_structural(path) else ()
            for each, target in sorted(found, key=lambda row: _STRONGEST_FIRST.index(row[0].when)):
                counts = each.when != When.TESTS and language_of(target)
                if counts and not self._resolver_for(path).encloses(path, target):
                    links.setdefault(target, Link(path, target, each.line, each.when))
            self._links[path] = links
        return self._links[path]

    def loaded_by(self, path: str) -> list[str]:
        """What must be loaded for it to load. Only these can make a cycle."""
        return [target for target, link in self.links_from(path).items() if link.when == When.LOAD]

    def _resolver_for(self, path: str) -> Resolver:
        language = language_of(path)
        assert language is not None
        return self._resolvers[BY_LANGUAGE[language.name]]

    def _text_of(self, manifest: str) -> str:
        self.on_each_step()
        return self._content_of(manifest)[:MAX_MANIFEST_BYTES].decode("utf-8-sig", "replace")


def is_structural(path: str) -> bool:
    """Tests import from everywhere, so they say nothing of the layers."""
    return language_of(path) is not None and not (is_test(path) or is_borrowed(path))


def _part_of(path: str, depth: int) -> str:
    parts = path.split("/")
    return "/".join(parts[:depth]) + "/" * (len(parts) > depth)
