import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from apps.codeintel.imports import Import
from apps.codeintel.paths import folder_of, folders_above, joined
from apps.codeintel.resolving.base import Resolver, nearest

_MARKS_A_PROJECT = ("pyproject.toml", "setup.py", "setup.cfg", "manage.py")


class PythonResolver(Resolver):
    def targets(self, importer: str, imported: Import) -> list[str]:
        """`from a import b` means the module `a.b` if there is one, and otherwise `a`."""
        module = imported.module.lstrip(".")
        dots, parts = len(imported.module) - len(module), module.split(".") if module else []
        spellings = [[*parts, imported.name], parts] if imported.name else [parts]
        if dots:
            start = joined(folder_of(importer), *[".."] * (dots - 1))
            return self.first_of(path for each in spellings for path in _files(start, each))
        if not parts or parts[0] in sys.stdlib_module_names:
            return []
        root = self._root_of(importer)
        if found := self.first_of(path for each in spellings for path in _files(root, each)):
            return found
        known = (self._modules.get("/".join(each)) for each in spellings)
        return nearest(importer, next(filter(None, known), []))

    def _is_package(self, folder: str) -> bool:
        return f"{folder}/__init__.py" in self.paths

    def _root_of(self, path: str) -> str:
        """The folder that holds its outermost package, or a script's own."""
        outermost = path
        for folder in folders_above(path):
            if folder in self._roots:
                break
            if self._is_package(folder):
                outermost = folder
        return folder_of(outermost)

    @cached_property
    def _roots(self) -> set[str]:
        marked = {folder_of(path) for name in _MARKS_A_PROJECT for path in self.named(name)}
        folders = {each for path in self.paths for each in folders_above(path)}
        marked |= folders & {joined(each, "lib") for each in ("", *marked)}
        marked |= {each for each in folders if each.rpartition("/")[2] == "src"}
        return {"", *(each for each in marked if not self._is_package(each))}

    @cached_property
    def _modules(self) -> dict[str, list[str]]:
        """By their names from each root, with slashes for dots."""
        modules = defaultdict(list)
        for path in (each for each in self.paths if each.endswith((".py", ".pyi"))):
            name = path.rpartition(".")[0].removesuffix("/__init__")
            for root in self._roots.intersection(folders_above(path)):
                modules[name.removeprefix(root).lstrip("/")].append(path)
        return modules


def _files(root: str, parts: list[str]) -> Iterator[str]:
    stem = "/".join(filter(None, [root, *parts]))
    for suffix in (".py", ".pyi"):
        yield f"{stem}/__init__{suffix}".lstrip("/")
        if parts:
            yield stem + suffix
