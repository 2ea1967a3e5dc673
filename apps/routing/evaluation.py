"""What other ways of choosing would have earned, from the log. Nothing here reads the database."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import log

from apps.routing.ranking import Ranking

CONFIDENCE = 0.95
LEAST_SAMPLE = 10
_STAKES = (0.9, 0.7, 0.5, 0.33, 0.2, 0.12, 0.07, 0.04, 0.02, 0.007)

Odds = Mapping[str, float]
"""By arm key, for the arms that have a chance."""


@dataclass(frozen=True)
class Trial:
    """A decision among several arms."""

    ranking: Ranking
    was_live: bool
    arm: str
    reward: float | None

    @property
    def odds(self) -> Odds:
        return _by_ranking(self) if self.was_live else {self.arm: 1}


Policy = Callable[[Trial], Odds | None]
"""None where it has nothing to choose, as when its arm was no candidate."""


@dataclass(frozen=True)
class Estimate:
    policy: str
    decisions: int
    unsupported: int
    """Those left out, since the policy could choose an arm that had no chance in them."""
    effective_sample_size: float = 0
    ips: float | None = None
    snips: float | None = None
    interval: tuple[float, float] | None = None
    why_not: str = ""


def _by_ranking(trial: Trial) -> Odds:
    return {each.key: each.probability for each in trial.ranking.contenders}


def _first_usable(trial: Trial) -> Odds:
    return {trial.ranking.contenders[0].key: 1}


def _always(arm: str, trial: Trial) -> Odds | None:
    return {arm: 1} if any(each.key == arm for each in trial.ranking.contenders) else None


def evaluate(trials: Sequence[Trial]) -> list[Estimate]:
    arms = sorted({each.key for trial in trials for each in trial.ranking.contenders})
    policies: dict[str, Policy] = {"ranking": _by_ranking, "first usable arm": _first_usable}
    policies |= {f"always {arm}": partial(_always, arm) for arm in arms}
    return [_estimate(name, policy, trials) for name, policy in policies.items()]


def _estimate(name: str, policy: Policy, trials: Sequence[Trial]) -> Estimate:
    supported, unsupported = [], 0
    for trial in trials:
        if (wanted := policy(trial)) is None:
            continue
        if wanted.keys() <= (logged := trial.odds).keys():
            supported.append((trial, wanted.get(trial.arm, 0) / logged[trial.arm]))
        elif trial.reward is not None:
            unsupported += 1
    weights, rewards = _with_rewards(supported)
    found = partial(Estimate, name, len(weights), unsupported)
    if unsupported and not weights:
        why = "Each choice was fixed, so the log cannot say how another would have done."
        return found(why_not=f"{why} Only live decisions can.")
    total = sum(weights)
    size = total and total**2 / sum(weight**2 for weight in weights)
    if size < LEAST_SAMPLE:
        return found(size, why_not=f"The effective sample is under {LEAST_SAMPLE}. Wait for more.")
    gains = [weight * reward for weight, reward in zip(weights, rewards, strict=True)]
    losses = [weight - gain for weight, gain in zip(weights, gains, strict=True)]
    low, high = sorted([_least_mean(gains), 1 - _least_mean(losses)])
    return found(size, sum(gains) / len(gains), sum(gains) / total, (low, high))


def _with_rewards(weighted: Sequence[tuple[Trial, float]]) -> tuple[list[float], list[float]]:
    """An arm's rewards also stand for its decisions that have none.

    Were those only dropped, an arm that often crashes would inflate every other arm's figures.
    """
    known = [(each.arm, w, each.reward) for each, w in weighted if each.reward is not None]
    chosen = Counter(trial.arm for trial, _ in weighted)
    rewarded = Counter(arm for arm, _, _ in known)
    scale = {arm: chosen[arm] * len(known) / (n * len(weighted)) for arm, n in rewarded.items()}
    return [weight * scale[arm] for arm, weight, _ in known], [reward for _, _, reward in known]


def _least_mean(values: Sequence[float]) -> float:
    """A lower bound on the mean of values that are not negative, by betting against each lower one.

    Were the mean m, no bet on `value / m` could expect a profit, so by Markov's inequality it would
    seldom grow much. A normal interval covers too seldom, blind to weights that never came up.
    """
    import numpy as np
    from scipy.optimize import brentq

    stakes, seen = np.array(_STAKES)[:, None], np.array(values)
    enough = log(len(_STAKES) * 2 / (1 - CONFIDENCE))

    def surplus(mean: float) -> float:
        wealth = np.log1p(stakes * (seen / mean - 1)).sum(axis=1)
        return float(np.logaddexp.reduce(wealth)) - enough

    if surplus(least := 1e-6) <= 0:
        return 0
    return 1 if surplus(1) >= 0 else brentq(surplus, least, 1, xtol=1e-6)
