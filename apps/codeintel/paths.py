"""What a path says about a file. Paths are from the repository's root, which is the empty one."""

import posixpath
import re
from collections.abc import Iterator

_TEST = re.compile(
    r"(^|/)(tests?|__tests__|specs?)/|(^|/)test_|[._](test|spec)s?\.|Tests?\.java$"
    r"|(^|/)(tests?|conftest)\."
)
_BORROWED = re.compile(r"(^|/)(node_modules|vendor|third_party|testdata)/|\.min\.js$")


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_borrowed(path: str) -> bool:
    return bool(_BORROWED.search(path))


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def folders_above(path: str) -> Iterator[str]:
    """The nearest first, and the root last."""
    while path:
        yield (path := folder_of(path))


def joined(*parts: str) -> str:
    path = posixpath.normpath(posixpath.join(*parts))
    return "" if path == "." else path


def is_within(path: str, folder: str) -> bool:
    return folder in ("", path) or path.startswith(f"{folder}/")


def shared_depth(first: str, second: str) -> int:
    """How many leading parts the two have in common."""
    pairs = list(zip(first.split("/"), second.split("/"), strict=False))
    return next((depth for depth, (a, b) in enumerate(pairs) if a != b), len(pairs))
