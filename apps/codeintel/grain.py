"""The grain of a folder: the order of its parts in which the fewest imports point upward."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from apps.codeintel.walks import tangles

Weights = Callable[[str], Mapping[str, int]]
"""For a part, how many links it has to each other part of its folder."""

_MAX_SIFTED = 200
_MAX_ROUNDS = 10


def grain_of(starts: Iterable[str], weights: Weights) -> dict[str, set[str]]:
    """For these parts and all that they reach, the lowest first: the lower ones that each uses."""
    below: dict[str, set[str]] = {}
    for tangle in tangles(starts, weights):
        for part in _lowest_first(tangle, weights):
            below[part] = {each for each in weights(part) if each in below}
    return below


def layers_in(grain: Mapping[str, set[str]]) -> list[list[str]]:
    """The top one first. A part stands just above the highest that it uses."""
    heights: dict[str, int] = {}
    for part, used in grain.items():
        heights[part] = 1 + max((heights[each] for each in used), default=-1)
    levels = sorted(set(heights.values()), reverse=True)
    return [sorted(part for part in heights if heights[part] == level) for level in levels]


def _lowest_first(tangle: list[str], weights: Weights) -> list[str]:
    """The best order is NP-hard to find, so each part moves to its best place until none does."""
    members, balance = set(tangle), Counter[str]()
    for part in tangle:
        for used in members.intersection(weights(part)):
            balance.update({part: weights(part)[used], used: -weights(part)[used]})
    order = sorted(tangle, key=lambda part: balance[part])
    for _ in range(_MAX_ROUNDS if len(order) <= _MAX_SIFTED else 0):
        before = order.copy()
        for part in before:
            was = order.index(part)
            order.remove(part)
            costs = [0]
            for other in order:
                costs.append(costs[-1] + weights(other).get(part, 0) - weights(part).get(other, 0))
            order.insert(was if costs[was] == min(costs) else costs.index(min(costs)), part)
        if order == before:
            break
    return order
