"""Files that nobody writes by hand."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from apps.survival.measure.lines import Line

ATTRIBUTES = ("linguist-generated", "gitlab-generated", "linguist-vendored", "binary")

_FOLDERS = {"__generated__", "__snapshots__", "dist", "generated", "node_modules", "vendor"}
_NAMES = {
    *("go.sum", "go.work.sum", "npm-shrinkwrap.json", "Package.resolved", "pylock.toml"),
    *(".pnp.cjs", ".pnp.loader.mjs"),
}
_ENDINGS = (
    *(".lock", ".lockfile", "-lock.json", ".lock.json", "-lock.yaml", ".lock.hcl"),
    *(".min.js", ".min.mjs", ".min.css", ".js.map", ".mjs.map", ".css.map", ".snap"),
    *("_pb2.py", "_pb2.pyi", "_pb2_grpc.py", "_pb.js", "_pb.ts", "_pb.d.ts", "_pb.rb"),
    *(".pb.go", ".pb.gw.go", ".pb.cc", ".pb.h", ".pb.swift", ".g.dart", ".freezed.dart"),
    *(".g.cs", ".Designer.cs", ".designer.cs", ".gen.go", ".gen.ts"),
)
_SAYS_SO = re.compile(r"^zz_generated|[._]generated\.")
_HEADER_LINES = 25
_IN_A_COMMENT = re.compile(r"""\s*(#|//|/\*|\*|--|<!--|;|%|\{#|\"\"\"|''')""")
_HEADER = re.compile(
    r"@generated\b|<auto-?generated"
    r"|generated\b.*\bdo not (edit|modify)|do not (edit|modify)\b.*generated"
    r"|^\W*(code |file )?(auto(matically)?[- ]?)?generated (automatically|by|code|file|from|with)\b"
    r"|^\W*auto-?generated\W*$"
    r"|this (file|code) (is|was|has been) (auto(matically)?[- ]?)?generated",
    re.IGNORECASE,
)


def by_attributes(values: Mapping[str, str]) -> bool | None:
    """None if `.gitattributes` does not say. What it does say outranks a name or a header."""
    if any(value in ("set", "true") for value in values.values()):
        return True
    denied = (name for name, value in values.items() if value in ("unset", "false"))
    return False if any(name != "binary" for name in denied) else None


def by_name(path: str) -> bool:
    *folders, name = PurePosixPath(path).parts
    is_usual = name in _NAMES or name.endswith(_ENDINGS) or bool(_SAYS_SO.search(name))
    return is_usual or not _FOLDERS.isdisjoint(folders)


def by_header(lines: Sequence[Line]) -> bool:
    """Only the comments before the first line of code, since later ones are about that code."""
    for line in lines[:_HEADER_LINES]:
        if _IN_A_COMMENT.match(line.text):
            if _HEADER.search(line.text[:300]):
                return True
        elif line.key and not line.text.startswith(("<?", "<!", "---", '"use ', "'use ", " ")):
            break
    return False
