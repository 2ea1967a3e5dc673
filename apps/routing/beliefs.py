"""What rewards have taught about the arms of one work type. Nothing here reads the database."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

DISCOUNT = 0.998
"""What all of a work type's evidence is multiplied by whenever a new reward joins it."""


@dataclass(frozen=True)
class Belief:
    """A Beta posterior over an arm's reward, from a uniform prior."""

    successes: float = 0
    failures: float = 0
    spent_usd: float = 0
    rewards: int = 0
    """How many there have ever been. The other three are discounted."""

    @property
    def alpha(self) -> float:
        return 1 + self.successes

    @property
    def beta(self) -> float:
        return 1 + self.failures

    @property
    def mean(self) -> float:
        return self.alpha / (self.alpha + self.beta)

    @property
    def cost_usd(self) -> float:
        """Of a session, on average."""
        return self.spent_usd / (self.successes + self.failures) if self.spent_usd else 0


Beliefs = Mapping[str, Belief]
"""By arm key."""


def turn_of(beliefs: Beliefs) -> int:
    """Evidence ages by this clock, so a fleet that is idle forgets nothing."""
    return sum(belief.rewards for belief in beliefs.values())


def learn(beliefs: Beliefs, arm: str, reward: float, cost_usd: float = 0) -> Beliefs:
    aged = {key: _aged(belief) for key, belief in beliefs.items()}
    old = aged.get(arm, Belief())
    aged[arm] = Belief(
        old.successes + reward, old.failures + 1 - reward, old.spent_usd + cost_usd, old.rewards + 1
    )
    return aged


def revise(beliefs: Beliefs, arm: str, change: float, *, turn: int) -> Beliefs:
    """As if the reward that was learnt at `turn` had been greater by `change` all along."""
    old, shift = beliefs[arm], change * DISCOUNT ** (turn_of(beliefs) - turn)
    successes, failures = max(0, old.successes + shift), max(0, old.failures - shift)
    return {**beliefs, arm: replace(old, successes=successes, failures=failures)}


def _aged(old: Belief) -> Belief:
    return Belief(
        old.successes * DISCOUNT, old.failures * DISCOUNT, old.spent_usd * DISCOUNT, old.rewards
    )
