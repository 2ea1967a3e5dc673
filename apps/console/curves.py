"""Beta densities, drawn in a box of 100 by 100 that the page stretches."""

from collections.abc import Sequence
from dataclasses import dataclass

from apps.routing.beliefs import Belief

_POINTS = 80
_TAIL = 0.0002
"""The points are spent between the tails, so a narrow curve is as smooth as a wide one."""


@dataclass(frozen=True)
class Curve:
    points: str
    low: float
    high: float
    """With `low`, the middle 95%."""


def curves_of(beliefs: Sequence[Belief]) -> list[Curve]:
    """All on one scale, so that each has the same area."""
    import numpy as np
    from scipy.special import betaincinv, betaln, xlog1py, xlogy

    alpha, beta = np.array([[each.alpha, each.beta] for each in beliefs]).T[:, :, None]
    first, low, high, last = betaincinv(alpha, beta, [_TAIL, 0.025, 0.975, 1 - _TAIL]).T
    across = np.linspace(first, last, _POINTS, axis=1)
    density = np.exp(xlogy(alpha - 1, across) + xlog1py(beta - 1, -across) - betaln(alpha, beta))
    down = 100 - 100 * density / max(density.max(), 2)
    return [
        Curve(_polyline(xs, ys), float(start), float(end))
        for xs, ys, start, end in zip(100 * across, down, low, high, strict=True)
    ]


def _polyline(across: Sequence[float], down: Sequence[float]) -> str:
    """It starts and ends on the axis, so that it can be filled."""
    points = [(across[0], 100), *zip(across, down, strict=True), (across[-1], 100)]
    return " ".join(f"{x:.2f},{y:.1f}" for x, y in points)
