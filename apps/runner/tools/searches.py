"""Tools that rank what they find, for an agent that does not know the exact name or text."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated

from pydantic import Field

from apps.codeintel.duplicates import MIN_TOKENS, Function, near_duplicates
from apps.codeintel.facts import Symbol
from apps.codeintel.paths import is_within, joined
from apps.codeintel.searching import Hit, code_about, symbols_like
from apps.codeintel.words import words_in
from apps.runner.tools.base import Folder, bounded
from apps.runner.tools.platform import ToolError
from apps.runner.tools.relations import parts_of
from apps.runner.tools.surveys import Survey, Surveyor
from apps.runner.tools.tree import files_in

Count = Annotated[int, Field(ge=1, le=200, description="How many results to show.")]


class SearchSymbols(Survey):
    """Find functions, classes and methods by a part of their name, or by a near miss."""

    query: str = Field(min_length=1, max_length=200, description="Such as `cart total`.")
    path: Folder = "."
    count: Count = 20

    def report(self, tree: Surveyor) -> str:
        found = symbols_like(_with_words(self.query), tree.files(self.path))
        rows = (f"{path}:{each.start_line}: {each.name}: {each.signature}" for path, each in found)
        return bounded(islice(rows, self.count), nothing="No name is like that.")


class SearchCode(Survey):
    """Find the code that is most about some words, in its names, comments and strings."""

    query: str = Field(min_length=1, max_length=500, description="Such as `retry failed upload`.")
    path: Folder = "."
    count: Count = 10

    def report(self, tree: Surveyor) -> str:
        hits = code_about(_with_words(self.query), tree.files(self.path))[: self.count]
        rows = (row for hit in hits for row in self._quoted(hit))
        return bounded(rows, nothing="No source file has any of those words.")

    def _quoted(self, hit: Hit) -> Iterator[str]:
        each = hit.symbol
        yield f"{hit.file.path}:{_placed(each)}" if each else f"{hit.file.path}: module"
        yield from (f"  {n}\t{hit.file.line(n)}" for n in hit.best_lines(self.query))


class FindDuplicates(Survey):
    """Find functions and methods that have a near copy anywhere in the repository."""

    path: Folder = "."
    name: str = Field(default="", max_length=1000, description="Only for this function or method.")
    min_similarity: float = Field(default=0.7, ge=0.5, le=1)
    count: Count = 20

    def report(self, tree: Surveyor) -> str:
        folder, wanted = tree.allowed(self.path), parts_of(self.name) if self.name else ()
        files, place = tree.files(first=set(files_in(folder))), joined(folder)

        def is_asked(path: str, symbol: Symbol) -> bool:
            return is_within(path, place) and (not wanted or symbol.path[-len(wanted) :] == wanted)

        if not any(is_asked(file.path, each) for file in files for each in file.symbols):
            raise ToolError("No such function is there. Search for it.", code="missing_entity")
        found = near_duplicates(files, of=is_asked, at_least=self.min_similarity)[: self.count]
        rows = (f"{alike:.0%}\t{_named(first)}\t{_named(second)}" for alike, first, second in found)
        return bounded(rows, nothing=f"No function of {MIN_TOKENS} tokens or more has a near copy.")


def _with_words(query: str) -> str:
    if not words_in(query):
        raise ToolError("The query has no word. To find punctuation, search for a pattern.")
    return query


def _placed(symbol: Symbol) -> str:
    return f"{symbol.start_line}-{symbol.end_line}: {symbol.name}"


def _named(function: Function) -> str:
    return f"{function.path}:{_placed(function.symbol)}"
