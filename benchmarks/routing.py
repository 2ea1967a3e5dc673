"""Reward on four simulated arms, beside undiscounted sampling, and the coverage of intervals.

Ours is the code that routes, learns and evaluates in production, without the rows that store it.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from random import Random
from statistics import fmean, stdev

from apps.routing.beliefs import Beliefs, learn
from apps.routing.evaluation import CONFIDENCE, Trial, evaluate
from apps.routing.ranking import rank

ARMS = {"a": 0.45, "b": 0.55, "c": 0.65, "d": 0.75}
REVERSED = dict(zip(ARMS, reversed(ARMS.values()), strict=True))
BEST = max(ARMS.values())
SEEDS = range(100)
EXPLORATION = 0.1

World = list[dict[str, float]]
"""Each arm's chance of success, at each decision."""
WORLDS: dict[str, tuple[World, float]] = {
    "steady": ([ARMS] * 1000, 0.95),
    "reversed": ([ARMS] * 1000 + [REVERSED] * 1000, 0.92),
}


def ours(world: World, seed: str) -> Iterator[Trial]:
    luck, keys = Random(seed), dict(enumerate(ARMS))
    beliefs: Beliefs = {}
    for turn, chances in enumerate(world):
        ranking = rank(keys, beliefs, seed=f"{seed}/{turn}")
        arm = keys[ranking.drawn]
        reward = float(luck.random() < chances[arm])
        beliefs = learn(beliefs, arm, reward)
        yield Trial(ranking, True, arm, reward)


def baseline(world: World, seed: str) -> Iterator[str]:
    luck, counts = Random(seed), {arm: [1, 1] for arm in ARMS}
    for chances in world:
        if luck.random() < EXPLORATION:
            arm = luck.choice(list(ARMS))
        else:
            arm = max(ARMS, key=lambda each: luck.betavariate(*counts[each]))
        counts[arm][luck.random() >= chances[arm]] += 1
        yield arm


def share_of_the_best(world: World, arms: list[str]) -> float:
    """By each choice's expected reward, which leaves out only the luck of the last coin."""
    return fmean(chances[arm] for chances, arm in zip(world, arms, strict=True)) / BEST


def true_values(world: World, trials: list[Trial]) -> dict[str, float]:
    values = {f"always {arm}": fmean(chances[arm] for chances in world) for arm in ARMS}
    by_ranking = fmean(
        sum(each.probability * chances[each.key] for each in trial.ranking.contenders)
        for chances, trial in zip(world, trials, strict=True)
    )
    return values | {"ranking": by_ranking}


def normal_interval_covers(trials: list[Trial], arm: str, value: float) -> bool:
    gains = [(each.reward or 0) / each.odds[arm] if each.arm == arm else 0 for each in trials]
    return abs(fmean(gains) - value) <= 1.96 * stdev(gains) / len(gains) ** 0.5


def measure(name: str, world: World, target: float) -> tuple[float, float, bool]:
    shares, baselines, normal = [], [], list[bool]()
    intervals: dict[str, list[tuple[bool, float]]] = defaultdict(list)
    for number in SEEDS:
        trials = list(ours(world, seed := f"{name}/{number}"))
        shares.append(share_of_the_best(world, [trial.arm for trial in trials]))
        baselines.append(share_of_the_best(world, list(baseline(world, seed))))
        truth = true_values(world, trials)
        normal += [normal_interval_covers(trials, arm, truth[f"always {arm}"]) for arm in ARMS]
        for estimate in evaluate(trials):
            if estimate.interval and estimate.policy in truth:
                low, high = estimate.interval
                covers = low <= truth[estimate.policy] <= high
                intervals[estimate.policy].append((covers, high - low))
    share, error = fmean(shares), stdev(shares) / len(shares) ** 0.5
    print(f"{name}: {share:.2%} (standard error {error:.2%}), baseline {fmean(baselines):.2%}")
    for policy, found in sorted(intervals.items()):
        covered, width = sum(each for each, _ in found), fmean(each for _, each in found)
        print(f"  {policy}: {covered} of {len(found)} intervals cover, mean width {width:.2f}")
    coverage = fmean(covers for found in intervals.values() for covers, _ in found)
    print(f"  in all, {coverage:.1%} cover; of normal intervals for the arms, {fmean(normal):.1%}")
    return share, fmean(baselines), share >= target and coverage >= CONFIDENCE


def main() -> int:
    results = {name: measure(name, *each) for name, each in WORLDS.items()}
    share, baseline_share, _ = results["reversed"]
    met = all(met for *_, met in results.values())
    figures = {"ours": round(100 * share, 2), "baseline": round(100 * baseline_share, 2)}
    unit = "% of the best arm's reward, when the arms reverse"
    print(json.dumps({"name": "routing", **figures, "unit": unit, "met": met}))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
