"""What can be claimed: the tree, a folder, a file, an entity in one, or anything with a name."""

import posixpath
from dataclasses import dataclass
from typing import Self

from apps.codeintel.errors import EditRefused
from apps.codeintel.names import IMPORTS, MODULE, path_of
from apps.core.errors import Invalid
from apps.core.text import one_line, printable

MAX_CHARACTERS = 1000
FORMS = "`src/a.py::function:f`, `src/a.py`, a folder, or `resource:GET /users`"
_RESOURCE = "resource:"


@dataclass(frozen=True)
class Target:
    path: str = ""
    entity: str = ""
    resource: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        text = text.strip()
        if not 0 < len(text) <= MAX_CHARACTERS or printable(text) != text:
            raise _not_a_target(text)
        if text.startswith(_RESOURCE):
            if not (name := " ".join(text.removeprefix(_RESOURCE).split())):
                raise _not_a_target(text)
            return cls(resource=name)
        path, _, entity = text.partition("::")
        path = posixpath.normpath(path)
        if path.startswith(("/", "../")) or path == ".." or (entity and path == "."):
            raise _not_a_target(text)
        if path != path.strip() or path.startswith(_RESOURCE):  # It would be read back otherwise.
            raise _not_a_target(text)
        if entity in (IMPORTS, MODULE):
            raise Invalid("invalid", f"Anyone may add to `{entity}` with no claim. Leave it out.")
        try:
            if entity:
                path_of(entity)
        except EditRefused as refused:
            raise Invalid("invalid", refused.message) from None
        if str(target := cls(path, entity)).partition("::")[0] != path:
            raise _not_a_target(text)
        return target

    def __str__(self) -> str:
        if self.resource:
            return _RESOURCE + self.resource
        return f"{self.path}::{self.entity}" if self.entity else self.path

    @property
    def address(self) -> tuple[str, ...]:
        """From the outside in, so that whatever lies within a target extends its address."""
        if self.resource:
            return ("resource", self.resource)
        folders = () if self.path == "." else self.path.split("/")
        return ("tree", *folders, *(path_of(self.entity) if self.entity else ()))

    def covers(self, other: "Target") -> bool:
        return other.address[: len(self.address)] == self.address

    def overlaps(self, other: "Target") -> bool:
        return self.covers(other) or other.covers(self)


WHOLE_TREE = Target(".")


def _not_a_target(text: str) -> Invalid:
    said = one_line(text, 80)
    return Invalid("invalid", f"{said!r} names nothing in the work tree. Write {FORMS}.")
