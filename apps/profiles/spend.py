"""An amount of model work, and a limit on it. Both are in dollars and in tokens."""

from dataclasses import dataclass
from decimal import Decimal

UNPRICED_TOKENS_PER_DOLLAR = 2_000_000


@dataclass(frozen=True)
class Spend:
    priced_usd: Decimal
    tokens: int
    unpriced_tokens: int

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(
            self.priced_usd + other.priced_usd,
            self.tokens + other.tokens,
            self.unpriced_tokens + other.unpriced_tokens,
        )

    @property
    def cost_usd(self) -> Decimal | None:
        """None when a call's price was unknown, which is not the same as free."""
        return None if self.unpriced_tokens else self.priced_usd

    @property
    def cost(self) -> str:
        if self.unpriced_tokens:
            return f"unknown ({self.tokens:,} tokens)"
        return f"${self.priced_usd:.{4 if 0 < self.priced_usd < Decimal('0.01') else 2}f}"


@dataclass(frozen=True)
class Limit:
    usd: Decimal | None = None
    tokens: int | None = None

    def __bool__(self) -> bool:
        return self.usd is not None or self.tokens is not None

    def reached_by(self, spend: Spend) -> str:
        """The part of the limit that is used up, in words. Empty if none is."""
        if self.tokens is not None and spend.tokens >= self.tokens:
            return f"{self.tokens:,} tokens"
        if self.usd is None:
            return ""
        if spend.priced_usd >= self.usd:
            return f"${self.usd.normalize():f}"
        allowed = unpriced_tokens_for(self.usd)
        reached = spend.unpriced_tokens >= allowed
        return f"{allowed:,} tokens with no known price" if reached else ""


def unpriced_tokens_for(usd: Decimal) -> int:
    """What a limit in dollars allows of a model whose price is unknown."""
    return int(usd * UNPRICED_TOKENS_PER_DOLLAR)
