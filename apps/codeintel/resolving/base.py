from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from typing import Any

from apps.codeintel.imports import Import
from apps.codeintel.paths import shared_depth


class Resolver(ABC):
    def __init__(self, paths: Collection[str], text_of: Callable[[str], str]) -> None:
        self.paths, self.text_of = paths, text_of

    @abstractmethod
    def targets(self, importer: str, imported: Import) -> list[str]:
        """Empty, for what comes from outside the repository."""

    def encloses(self, importer: str, target: str) -> bool:
        """Whether the target is a part of the importer, and so no dependency of it."""
        return False

    def first_of(self, candidates: Iterable[str]) -> list[str]:
        return next(([each] for each in candidates if each in self.paths), [])

    def named(self, name: str) -> list[str]:
        return [path for path in self.paths if path == name or path.endswith(f"/{name}")]


def nearest(importer: str, candidates: Iterable[str]) -> list[str]:
    """Of several files that go by one name, the one in the importer's part of the repository."""
    return sorted(candidates, key=lambda path: (-shared_depth(importer, path), len(path), path))[:1]


def table(value: Any, *keys: str) -> dict[str, Any]:
    """A manifest may hold anything where a table belongs."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
