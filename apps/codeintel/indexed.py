"""A source file, read through the index: bytes that it has seen are not parsed again."""

from collections import Counter
from functools import cached_property
from typing import Any

from apps.codeintel.errors import EditRefused
from apps.codeintel.facts import MAX_TEXT, PARTS, Call, Symbol, Use, facts_of
from apps.codeintel.imports import Import
from apps.codeintel.index import Index, blob_id
from apps.codeintel.sources import Source
from apps.codeintel.words import words_in


class IndexedFile:
    def __init__(self, path: str, content: bytes, index: Index) -> None:
        """Refuses a file that has no entities, or is past a limit."""
        self.path = path
        self._source, self._index = Source.read(path, content), index
        self._blob = f"{blob_id(content)} {self._source.language.name}"
        if refusal := self._part("refusal"):
            raise EditRefused(refusal[0], path + refusal[1])

    def _part(self, name: str) -> Any:
        return self._index.recall(self._blob, name, self._parse)

    def _parse(self) -> dict[str, Any]:
        try:  # On a copy, so that the syntax tree is not kept.
            return {"refusal": None, **facts_of(self._source.spliced(0, 0, b""))}
        except EditRefused as refused:
            refusal = refused.code, refused.message.removeprefix(self.path)
            return {"refusal": refusal, **dict.fromkeys(PARTS, ())}

    def line(self, number: int) -> str:
        return self._source.line(number).strip()[:MAX_TEXT]

    @cached_property
    def symbols(self) -> list[Symbol]:
        return [Symbol(*row) for row in self._part("symbols")]

    @property
    def imports(self) -> list[Import]:
        return [Import(*row) for row in self._part("imports")]

    @property
    def calls(self) -> list[Call]:
        return sorted((Call(*row) for row in self._part("calls")), key=lambda call: call.line)

    @property
    def shapes(self) -> list[str]:
        """One for each symbol."""
        return self._part("shapes")

    def uses_of(self, identifier: str) -> list[Use]:
        """Each line on which it is code. No types are worked out, so namesakes count."""
        return list(dict.fromkeys(Use(*row) for row in self._part("uses").get(identifier, ())))

    def demands(self) -> dict[str, int]:
        """How often it uses each identifier, other than to define it."""
        uses = self._part("uses").items()
        return {name: sum(not is_definition for *_, is_definition in rows) for name, rows in uses}

    def lines_by_symbol(self) -> list[list[int]]:
        """The lines that are each symbol's own, and last those that are in none."""
        owners = dict.fromkeys(range(1, self._source.line_at(len(self._source.text)) + 1), -1)
        for place, each in enumerate(self.symbols):
            owners |= dict.fromkeys(range(each.start_line, each.end_line + 1), place)
        lines: list[list[int]] = [[] for _ in range(len(self.symbols) + 1)]
        for number, place in owners.items():
            lines[place].append(number)
        return lines

    def words_by_symbol(self) -> list[dict[str, int]]:
        """In the same order, with those of comments and strings."""

        def count() -> dict[str, Any]:
            texts = (" ".join(map(self.line, lines)) for lines in self.lines_by_symbol())
            return {"words": [Counter(words_in(text)) for text in texts]}

        return self._index.recall(self._blob, "words", count)
