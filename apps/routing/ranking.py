"""Thompson sampling with known propensities. Nothing here reads the database."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate, islice
from typing import Annotated, Literal

import rfc8785
from pydantic import BaseModel, ConfigDict, Field

from apps.core.text import digest
from apps.routing.beliefs import DISCOUNT, Belief, Beliefs

FLOOR = 0.02
"""The share of the work that is spread evenly, whatever the evidence."""
MAX_CONTENDERS = 50

Share = Annotated[float, Field(ge=0, le=1)]
Shape = Annotated[float, Field(ge=1, le=1e6)]


class Contender(BaseModel):
    """A usable arm, as it stood when it was ranked."""

    model_config = ConfigDict(allow_inf_nan=False)

    candidate: int = Field(ge=0, le=1_000_000)
    key: str
    alpha: Shape
    beta: Shape
    cost_usd: float = Field(ge=0, le=1e9)
    wins: Share = 0
    probability: Share = 0

    @property
    def mean(self) -> float:
        return self.alpha / (self.alpha + self.beta)


class Ranking(BaseModel):
    """All that went into a draw, and what came out."""

    method: Literal["thompson-1"] = "thompson-1"
    """Records are checked by it for ever, so different arithmetic needs a different name."""
    seed: str
    floor: Share
    discount: Share
    cost_weight: float = Field(ge=0, le=1e3)
    contenders: list[Contender] = Field(min_length=1, max_length=MAX_CONTENDERS)
    drawn: int = Field(ge=0, le=1_000_000)
    """An index into the decision's candidates."""

    @property
    def digest(self) -> str:
        """How the chain names it. An entry takes no floats, which jsonb might not give back."""
        return digest(rfc8785.dumps(self.model_dump()))

    def probability_of(self, candidate: int) -> float:
        return sum(each.probability for each in self.contenders if each.candidate == candidate)


def distinct(keys: Mapping[int, str]) -> dict[int, str]:
    """The usable candidates that are ranked. Of two profiles of one model, the later is a spare."""
    first: dict[str, int] = {}
    for candidate, key in keys.items():
        first.setdefault(key, candidate)
    return {candidate: key for key, candidate in islice(first.items(), MAX_CONTENDERS)}


def rank(
    keys: Mapping[int, str], beliefs: Beliefs, *, seed: str, cost_weight: float = 0
) -> Ranking:
    """`keys` holds the arm key of each usable candidate, by its index."""
    contenders = []
    for candidate, key in keys.items():
        belief = beliefs.get(key, Belief())
        shape = {"alpha": belief.alpha, "beta": belief.beta, "cost_usd": belief.cost_usd}
        contenders.append(Contender(candidate=candidate, key=key, **shape))
    contenders = with_odds(contenders, cost_weight=cost_weight, floor=FLOOR)
    return Ranking(
        seed=seed,
        floor=FLOOR,
        discount=DISCOUNT,
        cost_weight=cost_weight,
        contenders=contenders,
        drawn=draw(contenders, seed),
    )


def with_odds(
    contenders: Sequence[Contender], *, cost_weight: float, floor: float
) -> list[Contender]:
    even = floor / len(contenders)
    return [
        each.model_copy(update={"wins": wins, "probability": (1 - floor) * wins + even})
        for each, wins in zip(contenders, _win_probabilities(contenders, cost_weight), strict=True)
    ]


def _point_of(seed: str) -> float:
    """Uniform on [0, 1). A hash is the same in every release, which a library's stream is not."""
    return int(digest(seed)[:13], 16) / 16**13


def draw(contenders: Sequence[Contender], seed: str) -> int:
    bounds = list(accumulate(each.probability for each in contenders[:-1]))
    return contenders[bisect_right(bounds, _point_of(seed))].candidate


def _win_probabilities(contenders: Sequence[Contender], cost_weight: float) -> list[float]:
    """The chance that each arm's reward, less its weighted cost, is the highest."""
    import numpy as np
    from scipy.special import betainc

    columns = [[each.alpha, each.beta, each.cost_usd * cost_weight] for each in contenders]
    alpha, beta, penalty = np.array(columns).T[:, :, None]
    mean = alpha / (alpha + beta)
    spread = np.sqrt(mean * (1 - mean) / (alpha + beta + 1))
    # Each arm brings its own edges, so a narrow posterior is resolved as finely as a wide one.
    steps = np.concatenate([[-np.inf, -8, -5], np.arange(-3.5, 3.6, 0.25), [5, 8, np.inf]])
    edges = np.unique(np.clip(mean + spread * steps, 0, 1) - penalty)
    below = betainc(alpha, beta, np.clip(edges + penalty, 0, 1))
    # The best score falls in each cell with a known chance, which the arms share by their hazard.
    hazard = np.diff(below) / np.maximum(below[:, 1:] + below[:, :-1], 1e-300)
    hazard = np.maximum(hazard, 0)
    wins = hazard / np.maximum(hazard.sum(axis=0), 1e-300) @ np.diff(below.prod(axis=0)).clip(0)
    return (wins / wins.sum()).tolist()
