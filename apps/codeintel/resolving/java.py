from collections import defaultdict
from functools import cached_property

from apps.codeintel.imports import Import
from apps.codeintel.paths import folder_of, folders_above, joined
from apps.codeintel.resolving.base import Resolver, nearest


class JavaResolver(Resolver):
    def targets(self, importer: str, imported: Import) -> list[str]:
        """A nested class or a static member is in the file of the class around it."""
        if not imported.module:
            return self.first_of([joined(folder_of(importer), f"{imported.name}.java")])
        whole = f"{imported.module}.{imported.name}".replace(".", "/")
        for name in (whole, *folders_above(whole)):
            namesakes = self._classes.get(f"{name.rpartition('/')[2]}.java", [])
            found = [path for path in namesakes if f"/{path}".endswith(f"/{name}.java")]
            if found and "/" in name:
                return nearest(importer, found)
        return []

    @cached_property
    def _classes(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.paths:
            found[path.rpartition("/")[2]].append(path)
        return found
