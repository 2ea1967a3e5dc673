import tomllib
from collections import defaultdict
from contextlib import suppress
from functools import cached_property

from apps.codeintel.imports import Import
from apps.codeintel.paths import folder_of, folders_above, is_within, joined
from apps.codeintel.resolving.base import Resolver, nearest, table

_ROOTS = ("lib.rs", "main.rs")
_EACH_A_CRATE = ("src/bin", "tests", "examples", "benches")


class RustResolver(Resolver):
    def targets(self, importer: str, imported: Import) -> list[str]:
        """The file of the last module on the path that has one."""
        first, *rest = [*filter(None, imported.module.split("::")), imported.name]
        if first == "crate":
            file = self._crate_of(importer)
        elif first == "self":
            file = importer
        elif not (file := self._step(importer, first)):
            file = next(iter(nearest(importer, self._libraries.get(first, []))), "")
        for name in rest:
            if not (file and (following := self._step(file, name))):
                break
            file = following
        return [file] if file else []

    def encloses(self, importer: str, target: str) -> bool:
        same_crate = folder_of(self._crate_of(importer)) == folder_of(self._crate_of(target))
        return same_crate and is_within(target, self._folder_for(importer))

    def _step(self, file: str, name: str) -> str:
        folder = self._folder_for(file)
        if name == "super":
            above = folder_of(folder)
            candidates = [f"{above}.rs", *(joined(above, each) for each in ("mod.rs", *_ROOTS))]
        else:
            stem = joined(folder, name.removeprefix("r#"))
            candidates = [f"{stem}.rs", f"{stem}/mod.rs"]
        return next(iter(self.first_of(candidates)), "")

    def _folder_for(self, file: str) -> str:
        """Where the files of its submodules are."""
        owns_its_own = file.rpartition("/")[2] in ("mod.rs", *_ROOTS) or self._stands_alone(file)
        return folder_of(file) if owns_its_own else file.removesuffix(".rs")

    def _stands_alone(self, file: str) -> bool:
        return folder_of(file) in self._folders_of_crates

    def _crate_of(self, file: str) -> str:
        if file.rpartition("/")[2] in _ROOTS or self._stands_alone(file):
            return file
        roots = (joined(folder, name) for folder in folders_above(file) for name in _ROOTS)
        return next(iter(self.first_of(roots)), "")

    @cached_property
    def _folders_of_crates(self) -> set[str]:
        packages = map(folder_of, self.named("Cargo.toml"))
        return {joined(package, each) for package in packages for each in _EACH_A_CRATE}

    @cached_property
    def _libraries(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = defaultdict(list)
        for path in self.named("Cargo.toml"):
            with suppress(ValueError, RecursionError):
                manifest = tomllib.loads(self.text_of(path))
                library = table(manifest, "package") | table(manifest, "lib")
                root = joined(folder_of(path), str(library.get("path", "src/lib.rs")))
                found[str(library.get("name")).replace("-", "_")] += self.first_of([root])
        return found
