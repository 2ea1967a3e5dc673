"""Walks over a directed graph, which is given as a function from a node to the next ones."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

Next = Callable[[str], Iterable[str]]


def way_between(start: str, end: str, following: Next) -> list[str]:
    """A shortest one, with both ends, and of at least one step. Empty if there is none."""
    came_from, waiting = {start: start}, deque([start])
    while waiting:
        for each in following(here := waiting.popleft()):
            if each == end:
                way = [end, here]
                while way[-1] != start:
                    way.append(came_from[way[-1]])
                return way[::-1]
            if each not in came_from:
                came_from[each] = here
                waiting.append(each)
    return []


def tangles(starts: Iterable[str], following: Next) -> Iterator[list[str]]:
    """Tarjan's strongly connected components, each after all that it leads to."""
    number: dict[str, int] = {}
    lowest: dict[str, int] = {}
    unplaced: list[str] = []
    trail: list[tuple[str, Iterator[str], int]] = []

    def enter(node: str) -> None:
        number[node] = lowest[node] = len(number)
        trail.append((node, iter(following(node)), len(unplaced)))
        unplaced.append(node)

    for start in (each for each in starts if each not in number):
        enter(start)
        while trail:
            node, rest, place = trail[-1]
            if (each := next(rest, None)) is None:
                trail.pop()
                if lowest[node] < number[node]:
                    lowest[trail[-1][0]] = min(lowest[trail[-1][0]], lowest[node])
                    continue
                tangle, unplaced[place:] = unplaced[place:], []
                for member in tangle:
                    del lowest[member]
                yield sorted(tangle)
            elif each not in number:
                enter(each)
            elif each in lowest:
                lowest[node] = min(lowest[node], number[each])
