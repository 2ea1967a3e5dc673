"""What a change does to the architecture. Only files that its new imports lead to are read."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

from apps.codeintel.grain import grain_of
from apps.codeintel.graph import Graph, Link
from apps.codeintel.languages.base import When
from apps.codeintel.paths import folders_above
from apps.codeintel.walks import way_between

MAX_FINDINGS = 20
_MAX_WAY = 12


class OverLimit(Exception):
    """Reading stops here. The message says which limit was reached."""


@dataclass
class Drift:
    cycles: list[str] = field(default_factory=list)
    against_the_grain: list[str] = field(default_factory=list)
    incomplete: str = ""
    """Why there may be more."""

    @property
    def drifted(self) -> bool:
        return bool(self.cycles or self.against_the_grain)

    def in_words(self) -> list[str]:
        return [
            *(f"New import cycle: {each}." for each in self.cycles),
            *(f"New dependency against the grain: {each}." for each in self.against_the_grain),
            *([f"The search for drift is incomplete: {self.incomplete}."] * bool(self.incomplete)),
        ]


def drift_between(before: Graph, after: Graph, changed: Mapping[str, str]) -> Drift:
    """`changed` gives each changed file's path before, by its path after. A new one has none."""
    drift, change = Drift(), _Change(before, after, changed)
    try:
        for findings, found in (
            (drift.cycles, change.cycles()),
            (drift.against_the_grain, change.against_the_grain()),
        ):
            for each in found:
                if len(findings) == MAX_FINDINGS:
                    drift.incomplete = f"only the first {MAX_FINDINGS} of a kind are listed"
                    break
                findings.append(each)
    except OverLimit as limit:
        drift.incomplete = str(limit)
    return drift


class _Change:
    def __init__(self, before: Graph, after: Graph, changed: Mapping[str, str]) -> None:
        self._before, self._after, self._changed = before, after, changed
        self._weights = cache(self._weigh)
        self._grain: dict[str, set[str]] = {}
        self._files_in = cache(self._sort_into_parts)

    def _links(self) -> Iterator[tuple[Link, Link | None]]:
        """Each link from a changed file, with what it was before, wherever its ends then were."""
        for path in sorted(self._changed):
            for link in self._after.links_from(path).values():
                source, target = self._was(path), self._was(link.target)
                yield link, self._before.links_from(source).get(target)

    def _was(self, path: str) -> str:
        return self._changed.get(path, path)

    def cycles(self) -> Iterator[str]:
        told: set[tuple[str, str]] = set()
        for link, old in self._links():
            if link.when != When.LOAD or (old and old.when == When.LOAD) or link[:2] in told:
                continue
            way = way_between(link.target, link.source, self._after.loaded_by)
            if way and not self._were_in_a_cycle(self._was(link.source), self._was(link.target)):
                told.update(pairwise(way))
                yield _chain([f"{link.source}:{link.line}", *way])

    def _were_in_a_cycle(self, first: str, second: str) -> bool:
        loaded_by = self._before.loaded_by
        return bool(way_between(first, second, loaded_by) and way_between(second, first, loaded_by))

    def against_the_grain(self) -> Iterator[str]:
        """A new link that fits the grain joins it, so two new folders cannot use each other."""
        new = defaultdict(list)
        for link, old in self._links():
            if not (old and old.parts == link.parts) and "/" in (each[-1] for each in link.parts):
                new[link.parts].append((link, old))
        added: dict[str, set[str]] = defaultdict(set)

        def beneath(part: str) -> list[str]:
            return sorted(self._below(part) | added[part])

        for (user, used), links in sorted(new.items(), key=lambda pair: -len(pair[1])):
            if not (way := way_between(used, user, beneath)):
                added[user].add(used)
                continue
            fresh = [link for link, old in links if not (old and self._went_up(old))]
            if fresh and not self._go_both_ways(user, used):
                others = f" (and {len(fresh) - 1} more like it)" if fresh[1:] else ""
                yield f"{fresh[0]}{others}, but imports run {_chain(way)}"

    def _below(self, part: str) -> set[str]:
        self._before.on_each_step()
        if part not in (known := self._grain):
            more = grain_of([part], lambda each: {} if each in known else self._weights(each))
            known |= {each: used for each, used in more.items() if each not in known}
        return known[part]

    def _went_up(self, link: Link) -> bool:
        user, used = link.parts
        return used not in self._below(user)

    def _go_both_ways(self, user: str, used: str) -> bool:
        """Two parts that use each other about as much have no grain."""
        return 2 * self._weights(user)[used] > self._weights(used)[user] > 0

    def _weigh(self, part: str) -> Counter[str]:
        files = self._files_in().get(part, [])
        pairs = (link.parts for path in files for link in self._before.links_from(path).values())
        return Counter(used for user, used in pairs if user == part)

    def _sort_into_parts(self) -> dict[str, list[str]]:
        parts = defaultdict(list)
        for path in self._before.sources:
            for part in (path, *(f"{folder}/" for folder in folders_above(path))):
                parts[part].append(path)
        return parts


def _chain(way: list[str]) -> str:
    if len(way) > _MAX_WAY:
        way = [*way[: _MAX_WAY - 2], f"({len(way) - _MAX_WAY + 1} more)", way[-1]]
    return " -> ".join(way)
