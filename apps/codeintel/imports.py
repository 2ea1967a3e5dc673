"""What a file takes from other modules, as it is written. `resolving` finds the files."""

from typing import NamedTuple

from apps.codeintel.languages.base import When
from apps.codeintel.sources import Source

_NOTES: dict[str, str] = {
    When.CALL: " (on demand)",
    When.TYPES: " (for types only)",
    When.TESTS: " (for tests only)",
}


class Import(NamedTuple):
    line: int
    module: str
    name: str
    """Empty, when the module itself is imported."""
    alias: str
    when: str
    is_implied: bool

    def __str__(self) -> str:
        what = " from ".join(filter(None, (self.name, self.module)))
        alias = "" if self.alias in ("", self.name, self.module) else f" as {self.alias}"
        return what + alias + note_on(self.when)


def note_on(when: str) -> str:
    return _NOTES.get(when, "")


def imports_in(source: Source) -> list[Import]:
    return [
        Import(source.line_at(each.node.start_byte), *each[:3], when, is_implied)
        for each, when, is_implied in source.language.needs(source.nodes)
    ]
