"""What the import graph says of a repository: its layers, its cycles and its hot spots."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from apps.codeintel.grain import grain_of, layers_in
from apps.codeintel.graph import Graph, Link
from apps.codeintel.paths import folder_of, is_within
from apps.codeintel.walks import tangles, way_between

RECENT_CHANGES = ("log", "-500", "--format=", "--name-only", "--no-renames", "-z")
"""The arguments for git to name each file once for each recent commit that changed it."""
_HOT_SPOTS = 10
_SHOWN = 10


@dataclass(frozen=True)
class Layering:
    folder: str
    layers: list[list[str]]
    """The top one first."""
    against_the_grain: list[Link]


@dataclass(frozen=True)
class Cycle:
    files: list[str]
    """All that can reach each other."""
    way: list[str]
    """One way round."""


@dataclass(frozen=True)
class HotSpot:
    path: str
    dependents: int
    commits: int


@dataclass(frozen=True)
class Architecture:
    folders: list[Layering]
    cycles: list[Cycle]
    hot_spots: list[HotSpot]

    def in_words(self) -> Iterator[str]:
        yield f"Cycles: {len(self.cycles)}"
        for cycle in self.cycles[:_SHOWN]:
            yield f"  {' -> '.join(cycle.way)} ({len(cycle.files)} files can reach each other)"
        yield "Hot spots:" if self.hot_spots else "Hot spots: none"
        for spot in self.hot_spots:
            yield f"  {spot.path}: imported by {spot.dependents}, recent commits {spot.commits}"
        for each in self.folders:
            yield f"Layers of {each.folder or '.'}, from the top:"
            for layer in each.layers:
                yield "  " + ", ".join(part.removeprefix(each.folder).lstrip("/") for part in layer)
            yield from (f"  Against the grain: {link}" for link in each.against_the_grain[:_SHOWN])
            if (more := len(each.against_the_grain) - _SHOWN) > 0:
                yield f"  And {more} more against the grain."


def architecture_of(graph: Graph, folder: str, commits: Mapping[str, int]) -> Architecture:
    """Of what is in the folder. Dependents and cycles may lie outside it."""
    links = [link for path in graph.sources for link in graph.links_from(path).values()]
    inside = [link for link in links if is_within(link.target, folder)]
    dependents = Counter(link.target for link in inside)
    spots = [HotSpot(path, count, commits.get(path, 0)) for path, count in dependents.items()]
    spots.sort(key=lambda spot: (-spot.dependents * max(spot.commits, 1), spot.path))
    return Architecture(
        folders=list(_layerings([each for each in inside if is_within(each.source, folder)])),
        cycles=sorted(_cycles(graph, folder), key=lambda cycle: -len(cycle.files)),
        hot_spots=spots[:_HOT_SPOTS],
    )


def _cycles(graph: Graph, folder: str) -> Iterator[Cycle]:
    for files in tangles(graph.sources, graph.loaded_by):
        if len(files) > 1 and (ours := [path for path in files if is_within(path, folder)]):
            yield Cycle(files, way_between(ours[0], ours[0], graph.loaded_by))


def _layerings(links: list[Link]) -> Iterator[Layering]:
    """Of the outermost folder whose parts use each other, and of each whose folders do."""
    by_folder = defaultdict(list)
    for link in links:
        by_folder[folder_of(link.parts[0].rstrip("/"))].append(link)
    folders = sorted(by_folder, key=lambda each: (bool(each), each.count("/"), each))
    for folder in folders:
        joins_folders = any(a[-1] == b[-1] == "/" for a, b in (k.parts for k in by_folder[folder]))
        if joins_folders or folder == folders[0]:
            yield _layering(folder, by_folder[folder])


def _layering(folder: str, links: list[Link]) -> Layering:
    weights: dict[str, Counter[str]] = defaultdict(Counter)
    for user, used in (link.parts for link in links):
        weights[user][used] += 1
    grain = grain_of(sorted(weights), weights.__getitem__)
    upward = [link for link in links if link.parts[1] not in grain[link.parts[0]]]
    return Layering(folder, layers_in(grain), upward)
