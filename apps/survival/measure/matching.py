"""Which lines before a commit are which lines after it: in place, moved, or wrapped anew."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from apps.survival.measure.history import Change, History, Hunk, Skipped
from apps.survival.measure.lines import Line

MAX_COMPARISONS = 3_000_000
"""For one commit. Only a great many lines that are all alike need more."""
_TELLING_WEIGHT = 20
"""Letters and digits. Less than this can well be the same by chance, as `return None` is."""
_MAX_WRAPPED_LINES = 200
_OPENINGS = (160, 48, 12, 2)
_RIVALS = 4
"""Of many places that open alike, the nth is tried against this many on each side of the nth."""


class Place(NamedTuple):
    path: str
    number: int
    """From zero, blank lines included."""


Link = tuple[range, range]
"""Lines of each side that are the same code. They are one and one unless it was wrapped anew."""
Block = list[Link]


class Side:
    """The lines of all the changed files in one row, without the blank ones."""

    def __init__(self) -> None:
        self.places: list[Place] = []
        self.lines: list[Line] = []
        self.free: set[int] = set()

    def add(self, path: str, lines: list[Line]) -> dict[int, int]:
        """Returns where in the row each line of the file went."""
        numbers = [number for number, line in enumerate(lines) if line.key]
        row = range(len(self.lines), len(self.lines) + len(numbers))
        self.places += (Place(path, number) for number in numbers)
        self.lines += (lines[number] for number in numbers)
        self.free.update(row)
        return dict(zip(numbers, row, strict=True))

    def is_free_beside(self, index: int, other: int) -> bool:
        return index in self.free and self.places[index].path == self.places[other].path

    def openings(self) -> dict[int, list[tuple[int, str]]]:
        """For each free line, how the code reads from there on, the most telling first."""
        found, ahead = {}, ""
        for index in sorted(self.free, reverse=True):
            line, goes_on = self.lines[index], self.is_free_beside(index + 1, index)
            ahead = (line.flow + (ahead if goes_on else ""))[: _OPENINGS[0]]
            *long, shortest = ((length, ahead[:length]) for length in _OPENINGS)
            found[index] = [*long, (0, line.key), shortest]
        return dict(reversed(found.items()))


@dataclass(frozen=True)
class _Run:
    """Lines of one side that are being gathered into a link."""

    side: Side
    span: range

    @property
    def depth(self) -> int:
        return sum(self.side.lines[index].depth for index in self.span)

    @property
    def following(self) -> Line | None:
        has_room = len(self.span) < _MAX_WRAPPED_LINES
        is_free = self.side.is_free_beside(self.span.stop, self.span.start)
        return self.side.lines[self.span.stop] if has_room and is_free else None

    def longer(self) -> "_Run":
        return _Run(self.side, range(self.span.start, self.span.stop + 1))


class Matching:
    """It starts with what git's diff leaves in place. `find_moves` adds the rest."""

    def __init__(self, history: History, changes: Sequence[Change]) -> None:
        self.old, self.new = Side(), Side()
        self._links: list[Link] = []
        self._doubtful: Block = []
        self._comparisons = 0
        blobs = {blob for change in changes for blob in (change.old_blob, change.new_blob) if blob}
        self.files = history.read(blobs)
        pairs = [(self.files.get(c.old_blob, []), self.files.get(c.new_blob, [])) for c in changes]
        edits = iter(history.hunks([pair for pair in pairs if all(pair)]))
        for change, (before, after) in zip(changes, pairs, strict=True):
            old, new = self.old.add(change.old_path, before), self.new.add(change.new_path, after)
            if before and after:
                kept = _unchanged(next(edits), len(before))
                self._keep((old[was], new[now]) for was, now in kept if was in old)

    def moves(self) -> dict[Place, list[Place]]:
        """Where each old line went. One that is gone is left out."""
        return {
            self.old.places[index]: [self.new.places[each] for each in new]
            for old, new in (*self._links, *self._doubtful)
            for index in old
        }

    def find_moves(self) -> None:
        """The surest go first, so that a chance likeness cannot take a line from them."""
        for block in self._blocks():
            if self._weight(block) >= _TELLING_WEIGHT or self._is_rewrapped(block):
                self._take(block)
        self._take(self._doubtful)
        self._doubtful = []
        blocks = self._blocks()
        lost = self.old.free - {index for block in blocks for old, _ in block for index in old}
        fresh = self.new.free - {index for block in blocks for _, new in block for index in new}
        for block in blocks:
            olds, news = zip(*block, strict=True)
            ends = _is_clear(self.old, olds, of=lost), _is_clear(self.new, news, of=fresh)
            is_stock = all(self.old.lines[old.start].is_stock for old in olds)
            is_alone = all(ends) if is_stock else any(ends)
            if is_alone or sum(bool(self._weight([link])) for link in block) > 1:
                self._take(block)

    def _keep(self, unchanged: Iterable[tuple[int, int]]) -> None:
        """Git may have paired one call's `run(` or `)` with another's, so those are in doubt."""
        blocks: list[Block] = []
        for old, new in unchanged:
            if not blocks or (blocks[-1][-1][0].stop, blocks[-1][-1][1].stop) != (old, new):
                blocks.append([])
            blocks[-1].append((range(old, old + 1), range(new, new + 1)))
        for block in blocks:
            only_opens = len(block) == 1 and self.old.lines[block[0][0].start].depth > 0
            if self._weight(block) >= _TELLING_WEIGHT and not only_opens:
                self._take(block)
            else:
                self._doubtful += block

    def _take(self, block: Block) -> None:
        for old, new in block:
            if self.old.free.issuperset(old) and self.new.free.issuperset(new):
                self.old.free.difference_update(old)
                self.new.free.difference_update(new)
                self._links.append((old, new))

    def _weight(self, block: Block) -> int:
        return sum(self.old.lines[index].weight for old, _ in block for index in old)

    def _is_rewrapped(self, block: Block) -> bool:
        return any(len(old) + len(new) > 2 for old, new in block)

    def _blocks(self) -> list[Block]:
        """Stretches of free lines that both sides have. The heaviest first, then the nearest."""
        if not (self.old.free and self.new.free):
            return []
        alike = defaultdict(list)
        for new, openings in self.new.openings().items():
            for opening in openings:
                alike[opening].append(new)
        blocks: list[Block] = []
        seen: set[tuple[int, int]] = set()
        ranks: defaultdict[tuple[int, str], int] = defaultdict(int)
        for old, openings in self.old.openings().items():
            for opening in openings:
                ranks[opening] += 1
            for opening in filter(alike.__contains__, openings):
                rank = min(ranks[opening], len(alike[opening])) - 1
                rivals = alike[opening][max(rank - _RIVALS, 0) : rank + _RIVALS + 1]
                blocks += filter(None, (self._block_at(old, new, seen) for new in rivals))
                if any((old, new) in seen for new in rivals):
                    break
        return sorted(blocks, key=self._precedence)

    def _precedence(self, block: Block) -> tuple[int, int, bool, int]:
        old, new = self.old.places[block[0][0].start], self.new.places[block[0][1].start]
        return -self._weight(block), -len(block), old.path != new.path, abs(old.number - new.number)

    def _block_at(self, old: int, new: int, seen: set[tuple[int, int]]) -> Block:
        block = []
        while (old, new) not in seen and (link := self._link_at(old, new)):
            seen.add((old, new))
            block.append(link)
            old, new = link[0].stop, link[1].stop
            if not (
                self.old.is_free_beside(old, old - 1) and self.new.is_free_beside(new, new - 1)
            ):
                break
        return block

    def _link_at(self, old: int, new: int) -> Link | None:
        """The fewest lines from here that read the same, and end with a line on both sides."""
        self._count_a_comparison()
        first = self.old.lines[old], self.new.lines[new]
        spans = range(old, old + 1), range(new, new + 1)
        if first[0].key == first[1].key:
            return spans
        if not all(line.flow or line.depth > 0 for line in first):
            return None
        runs, flows = [_Run(self.old, spans[0]), _Run(self.new, spans[1])], [x.flow for x in first]
        while flows[0] != flows[1]:
            self._count_a_comparison()
            behind = int(len(flows[1]) < len(flows[0]))
            if not (
                flows[1 - behind].startswith(flows[behind]) and (line := runs[behind].following)
            ):
                return None
            runs[behind], flows[behind] = runs[behind].longer(), flows[behind] + line.flow
        for side in (0, 1):
            while (line := runs[side].following) and not line.flow and line.depth < 0:
                if runs[side].depth <= runs[1 - side].depth:
                    break
                self._count_a_comparison()
                runs[side] = runs[side].longer()
        # On one line, other brackets are an edit and no matter of layout.
        return (runs[0].span, runs[1].span) if (runs[0].span, runs[1].span) != spans else None

    def _count_a_comparison(self) -> None:
        self._comparisons += 1
        if self._comparisons > MAX_COMPARISONS:
            raise Skipped("too_large", "One commit moves too many lines that are alike to follow.")


def _unchanged(hunks: list[Hunk], length: int) -> Iterator[tuple[int, int]]:
    start = shift = 0
    for old, new in hunks:
        yield from ((number, number + shift) for number in range(start, old.start))
        start, shift = old.stop, new.stop - old.stop
    yield from ((number, number + shift) for number in range(start, length))


def _is_clear(side: Side, spans: Sequence[range], *, of: set[int]) -> bool:
    """Whether neither neighbour is one of those lines."""
    first, last = spans[0].start, spans[-1].stop - 1
    return not any(
        beside in of and side.is_free_beside(beside, first) for beside in (first - 1, last + 1)
    )
