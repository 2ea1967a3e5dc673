"""Finding entities by roughly what they are called, and code by what it is about."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from apps.codeintel.facts import Symbol
from apps.codeintel.indexed import IndexedFile
from apps.codeintel.paths import is_test
from apps.codeintel.words import words_in

_SATURATION, _LENGTH_MATTERS = 1.2, 0.75
"""BM25's usual `k1` and `b`."""
_IN_A_NAME = 3
_IN_A_TEST = 0.7
_A_SLIP = 0.8
_LINES_QUOTED = 3


class Hit(NamedTuple):
    file: IndexedFile
    place: int
    """Among the file's symbols. One past the last is for what is in none of them."""

    @property
    def symbol(self) -> Symbol | None:
        return self.file.symbols[self.place] if self.place < len(self.file.symbols) else None

    def best_lines(self, query: str) -> list[int]:
        wanted, lines = set(words_in(query)), self.file.lines_by_symbol()[self.place]
        shared = {n: len(wanted.intersection(words_in(self.file.line(n)))) for n in lines}
        best = sorted(filter(shared.get, lines), key=lambda number: -shared[number])
        return sorted(best[:_LINES_QUOTED])


def symbols_like(query: str, files: Iterable[IndexedFile]) -> Iterator[tuple[str, Symbol]]:
    """The best first: the name itself, then names with all its words, then near misses."""
    wanted = words_in(query)
    found = [
        (-likeness, is_test(file.path), len(symbol.path[-1]), file.path, place, symbol)
        for file in files
        for place, symbol in enumerate(file.symbols)
        if (likeness := _likeness(wanted, symbol))
    ]
    return ((path, symbol) for *_, path, _, symbol in sorted(found))


def _likeness(wanted: list[str], symbol: Symbol) -> float:
    own, whole = words_in(symbol.path[-1]), words_in(" ".join(symbol.path))
    asked, name = "".join(wanted), "".join(own)
    if asked in (name, "".join(whole)):
        return 4
    if all(any(word.startswith(each) for word in own) for each in wanted):
        return 3
    if all(any(word.startswith(each) for word in whole) for each in wanted):
        return 2 if any(word.startswith(tuple(wanted)) for word in own) else 0
    if any(asked in word for word in own):
        return 1.5
    if _is_a_slip(asked, name):
        return 1
    return 0.5 if all(any(_is_a_slip(each, word) for word in own) for each in wanted) else 0


@lru_cache(maxsize=50_000)
def _is_a_slip(typed: str, meant: str) -> bool:
    if abs(len(typed) - len(meant)) > 2:
        return False
    matcher = SequenceMatcher(None, typed, meant)
    return matcher.quick_ratio() >= _A_SLIP and matcher.ratio() >= _A_SLIP


def code_about(query: str, files: Iterable[IndexedFile]) -> list[Hit]:
    """By BM25, with each entity for a document. The best come first."""
    wanted, lengths = set(words_in(query)), []
    matches: list[tuple[Hit, int, dict[str, int]]] = []
    for file in files:
        in_its_path = wanted.intersection(words_in(file.path))
        for place, words in enumerate(file.words_by_symbol()):
            lengths.append(sum(words.values()))
            if counts := Counter({each: words[each] for each in wanted if each in words}):
                hit = Hit(file, place)
                named = wanted.intersection(words_in(hit.symbol.path[-1]) if hit.symbol else ())
                counts.update([*named] * _IN_A_NAME + [*in_its_path])
                matches.append((hit, lengths[-1], counts))
    holders = Counter(word for *_, counts in matches for word in counts)
    rarity = {w: math.log(1 + (len(lengths) - n + 0.5) / (n + 0.5)) for w, n in holders.items()}
    usual = sum(lengths) / max(len(lengths), 1)

    def score(hit: Hit, length: int, counts: dict[str, int]) -> float:
        damping = _SATURATION * (1 - _LENGTH_MATTERS + _LENGTH_MATTERS * length / usual)
        total = sum(rarity[word] * count / (count + damping) for word, count in counts.items())
        return total * (_IN_A_TEST if is_test(hit.file.path) else 1)

    return [hit for hit, *_ in sorted(matches, key=lambda match: -score(*match))]
