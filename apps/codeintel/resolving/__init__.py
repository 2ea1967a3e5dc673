"""From an import to the repository's files that it means. Manifests are only read."""

import re

from apps.codeintel.resolving.base import Resolver
from apps.codeintel.resolving.go import GoResolver
from apps.codeintel.resolving.java import JavaResolver
from apps.codeintel.resolving.javascript import JavaScriptResolver
from apps.codeintel.resolving.python import PythonResolver
from apps.codeintel.resolving.rust import RustResolver

BY_LANGUAGE: dict[str, type[Resolver]] = {
    "Python": PythonResolver,
    "JavaScript": JavaScriptResolver,
    "TypeScript": JavaScriptResolver,
    "TSX": JavaScriptResolver,
    "Go": GoResolver,
    "Rust": RustResolver,
    "Java": JavaResolver,
}
_MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|setup\.cfg|package\.json|[jt]sconfig[^/]*\.json|go\.mod|Cargo\.toml)$"
)


def is_manifest(path: str) -> bool:
    return bool(_MANIFEST.search(path))
