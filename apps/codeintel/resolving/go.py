import re
from collections import defaultdict
from functools import cached_property

from apps.codeintel.imports import Import
from apps.codeintel.paths import folder_of, folders_above, joined
from apps.codeintel.resolving.base import Resolver, nearest

_MODULE = re.compile(r'^[ \t]*module[\s(]+"?([^\s"]+)', re.MULTILINE)


class GoResolver(Resolver):
    def targets(self, importer: str, imported: Import) -> list[str]:
        """A package is all the files of its folder, apart from its tests."""
        for module in (imported.module, *folders_above(imported.module)):
            for manifest in nearest(importer, self._modules.get(module, [])):
                inner = imported.module.removeprefix(module).lstrip("/")
                return self._packages.get(joined(folder_of(manifest), inner), [])
        return []

    @cached_property
    def _modules(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for manifest in self.named("go.mod"):
            if declared := _MODULE.search(self.text_of(manifest)):
                found[declared[1]].append(manifest)
        return found

    @cached_property
    def _packages(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self.paths):
            if path.endswith(".go") and not path.endswith("_test.go"):
                found[folder_of(path)].append(path)
        return found
