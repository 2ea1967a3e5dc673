"""Entity names, such as `method:Cart.total@setter`: a kind, a path, and which overload."""

import re
from typing import NamedTuple

from apps.codeintel.errors import EditRefused

IMPORTS = "imports"
MODULE = "module"
MAX_LENGTH = 1_000

_NAME = re.compile(
    r"(?P<kind>function|class|method|impl|namespace):"
    r"(?P<path>[^\s.@]+(?:\.[^\s.@]+)*)"
    r"(?:@(?P<selector>\S.*))?"
)


class Name(NamedTuple):
    kind: str
    path: tuple[str, ...]
    selector: str = ""

    def __str__(self) -> str:
        return f"{self.kind}:{'.'.join(self.path)}{self.selector and '@'}{self.selector}"


def parsed(name: str) -> Name:
    if name in (IMPORTS, MODULE):
        return Name(name, (f"<{name}>",))
    if len(name) > MAX_LENGTH or not (match := _NAME.fullmatch(name)):
        raise EditRefused(
            "bad_entity_name",
            f"{name[:100]!r} is not an entity's name. Write function:NAME, class:NAME or "
            f"method:CLASS.NAME, or one of {IMPORTS} and {MODULE}.",
        )
    selector = "".join((match["selector"] or "").split())
    return Name(match["kind"], tuple(match["path"].split(".")), selector)


def path_of(name: str) -> tuple[str, ...]:
    return parsed(name).path


def overlaps(a: str, b: str) -> bool:
    """Whether they are the same, or one is inside the other. Kinds and overloads are ignored."""
    return all(ours == theirs for ours, theirs in zip(path_of(a), path_of(b), strict=False))
