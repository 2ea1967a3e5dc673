"""The lines that a change added, and what later commits do to them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from apps.survival.measure import generated
from apps.survival.measure.history import MAX_FILE_BYTES, Change, History, Skipped, history_of
from apps.survival.measure.lines import Line
from apps.survival.measure.matching import Matching, Place


@dataclass(frozen=True)
class Survival:
    lines_total: int
    lines_surviving: int


def measure(repository: Path, *, base: str, merge: str) -> Survival:
    """Of the lines that `base..merge` added, at `HEAD`."""
    with history_of(repository) as history:
        base, merge, head = map(history.commit, (base, merge, "HEAD"))
        path = history.path(merge, head)
        trace = Trace(history, base=history.fork_point(base, merge), head=merge)
        trace.follow(path)
        return Survival(len(trace.added), len(trace.surviving))


class Trace:
    """Each line is known by its place at `head`. It lives until a commit drops any part of it."""

    def __init__(self, history: History, *, base: str, head: str) -> None:
        self._history = history
        changes = history.changes(base, head)
        self._as_before = {(change.old_path, change.old_blob) for change in changes}
        self.added = _added_by(history, changes, head)
        self._held = {place: {place} for place in self.added}
        """For each place in the latest commit, the lines that are there, whole or in part."""

    @property
    def surviving(self) -> set[Place]:
        return {line for lines in self._held.values() for line in lines}

    @property
    def places(self) -> set[Place]:
        """Where the surviving lines now are."""
        return set(self._held)

    def keep_only(self, lines: Iterable[Place]) -> None:
        kept = set(lines)
        self._held = {place: both for place, held in self._held.items() if (both := held & kept)}

    def follow(self, commits: Sequence[str]) -> None:
        """From the first of these, which is where the trace stands, to the last."""
        paths = {place.path for place in self._held}
        for changes in self._history.steps(commits):
            if ours := [change for change in changes if change.old_path in paths]:
                self._step(ours, changes)
                paths = {place.path for place in self._held}

    def _step(self, ours: list[Change], changes: list[Change]) -> None:
        paths = {change.old_path for change in ours}
        touched = {place for place in self._held if place.path in paths}
        matching = Matching(self._history, ours)
        if any(change.new_blob and change.new_blob not in matching.files for change in ours):
            said = f"A file with lines of the change has grown past {MAX_FILE_BYTES // 2**20} MiB."
            raise Skipped("too_large", said)
        moves = matching.moves()
        if not touched <= moves.keys():  # Only then are the commit's other files worth reading.
            others = [c for c in changes if c.old_path not in paths and _may_be_source(c)]
            matching = Matching(self._history, ours + others) if others else matching
            matching.find_moves()
            moves = matching.moves()

        # Among lines that are alike a diff must guess, but a file that is as it was has none.
        reverted = {c.new_path for c in changes if (c.new_path, c.new_blob) in self._as_before}
        held: defaultdict[Place, set[Place]] = defaultdict(set)
        dropped: set[Place] = set()
        for place, lines in self._held.items():
            targets = moves.get(place, []) if place in touched else [place]
            if not targets or targets[0].path in reverted:
                dropped |= lines
            for target in targets:
                held[target] |= lines
        self._held = {place: left for place, lines in held.items() if (left := lines - dropped)}


def _may_be_source(change: Change) -> bool:
    return not generated.by_name(change.new_path)


def _added_by(history: History, changes: list[Change], commit: str) -> dict[Place, Line]:
    """Lines that were only moved or formatted are not the change's own."""
    attributes = history.attributes(commit, {c.new_path for c in changes}, generated.ATTRIBUTES)
    declared = {path: generated.by_attributes(values) for path, values in attributes.items()}
    sources = [
        change
        for change in changes
        if (said := declared[change.new_path]) is False or (not said and _may_be_source(change))
    ]
    matching = Matching(history, sources)
    matching.find_moves()
    counted = {
        change.new_path
        for change in sources
        if declared[change.new_path] is False
        or not generated.by_header(matching.files.get(change.new_blob, []))
    }
    new = matching.new
    return {new.places[i]: new.lines[i] for i in sorted(new.free) if new.places[i].path in counted}
