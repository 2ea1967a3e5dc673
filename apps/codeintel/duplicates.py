"""Functions that are nearly the same, whatever their variables, strings and comments say."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from apps.codeintel.facts import Symbol
from apps.codeintel.indexed import IndexedFile

MIN_TOKENS = 30
_RUN_OF_TOKENS = 4
_MAX_COMPARED = 50
_MAX_TWINS = 5


@dataclass(eq=False)
class Function:
    path: str
    symbol: Symbol
    runs: frozenset[int]

    def overlaps(self, other: "Function") -> bool:
        ours, theirs = self.symbol, other.symbol
        touch = ours.start_line <= theirs.end_line and theirs.start_line <= ours.end_line
        return touch and self.path == other.path


class Twins(NamedTuple):
    similarity: float
    """The share of their runs of tokens that both have."""
    first: Function
    second: Function


def near_duplicates(
    files: Iterable[IndexedFile], *, of: Callable[[str, Symbol], bool], at_least: float
) -> list[Twins]:
    """The closest first. Two sets this alike must share one of their few rarest members."""
    functions = [each for file in files for each in _functions_in(file)]
    commonness = Counter(run for each in functions for run in each.runs)
    rarest: dict[Function, list[int]] = {}
    holders = defaultdict(list)
    for each in functions:
        enough = len(each.runs) - math.floor(at_least * len(each.runs)) + 1
        rarest[each] = sorted(each.runs, key=lambda run: (commonness[run], run))[:enough]
        for run in rarest[each]:
            holders[run].append(each)

    found: dict[frozenset[Function], Twins] = {}
    for each in (each for each in functions if of(each.path, each.symbol)):
        others = dict.fromkeys(o for run in rarest[each] for o in holders[run][:_MAX_COMPARED])
        pairs = (_compared(each, other) for other in others if not each.overlaps(other))
        close = [pair for pair in pairs if pair.similarity >= at_least]
        for pair in sorted(close, key=lambda pair: -pair.similarity)[:_MAX_TWINS]:
            found.setdefault(frozenset([pair.first, pair.second]), pair)
    return sorted(found.values(), key=lambda pair: (-pair.similarity, -len(pair.first.runs)))


def _functions_in(file: IndexedFile) -> Iterator[Function]:
    for symbol, shape in zip(file.symbols, file.shapes, strict=True):
        if len(tokens := shape.split()) >= MIN_TOKENS:
            runs = zip(*(tokens[start:] for start in range(_RUN_OF_TOKENS)), strict=False)
            yield Function(file.path, symbol, frozenset(map(hash, runs)))


def _compared(first: Function, second: Function) -> Twins:
    shared = len(first.runs & second.runs)
    return Twins(shared / (len(first.runs) + len(second.runs) - shared), first, second)
