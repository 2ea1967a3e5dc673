"""Estimates with intervals, for two groups that were drawn at random. It needs no Django."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, sqrt
from statistics import NormalDist, fmean, variance

Sample = Sequence[float]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def rate(sample: Sample, level: float) -> Estimate | None:
    """Wilson's score interval."""
    if not sample:
        return None
    size, share, z = len(sample), fmean(sample), NormalDist().inv_cdf((1 + level) / 2)
    middle = (share + z**2 / (2 * size)) / (1 + z**2 / size)
    reach = z * sqrt(share * (1 - share) / size + z**2 / (4 * size**2)) / (1 + z**2 / size)
    return Estimate(share, max(middle - reach, 0), min(middle + reach, 1))


def difference_of_rates(first: Sample, second: Sample, level: float) -> Estimate | None:
    """Newcombe's interval, from the two score intervals."""
    if not ((one := rate(first, level)) and (other := rate(second, level))):
        return None
    gap = one.value - other.value
    below = hypot(one.value - one.low, other.high - other.value)
    above = hypot(one.high - one.value, other.value - other.low)
    return Estimate(gap, gap - below, gap + above)


def mean(sample: Sample, level: float) -> Estimate | None:
    """Student's interval, for an amount that cannot be negative."""
    if len(sample) < 2:
        return None
    middle = fmean(sample)
    reach = _t(len(sample) - 1, level) * sqrt(variance(sample) / len(sample))
    return Estimate(middle, max(middle - reach, 0), middle + reach)


def difference_of_means(first: Sample, second: Sample, level: float) -> Estimate | None:
    """Welch's interval, with the smaller group's degrees of freedom, which errs wide."""
    if (smaller := min(len(first), len(second))) < 2:
        return None
    gap = fmean(first) - fmean(second)
    error = sqrt(variance(first) / len(first) + variance(second) / len(second))
    reach = _t(smaller - 1, level) * error
    return Estimate(gap, gap - reach, gap + reach)


def _t(freedom: int, level: float) -> float:
    from scipy.special import stdtrit  # Slow to load.

    return float(stdtrit(freedom, (1 + level) / 2))
