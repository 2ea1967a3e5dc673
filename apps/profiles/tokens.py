"""What one model call used. The meter reads this too, so it needs no Django."""

from dataclasses import dataclass
from decimal import ROUND_UP, Decimal

from apps.profiles.arms import ModelAccess

_MILLION = 1_000_000
_MICRODOLLAR = Decimal("0.000001")


@dataclass(frozen=True)
class Usage:
    input_tokens: int
    """Those read from the cache and written to it included."""
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    """The part of what was written that is kept for an hour, which costs more."""
    estimated: bool = False


def price(access: ModelAccess, usage: Usage) -> Decimal | None:
    """The profile's prices, else the list price, else None."""
    cost = _own_price(access, usage)
    if cost is None and access.price_list:
        cost = _list_price(access, usage)
    return None if cost is None else cost.quantize(_MICRODOLLAR, ROUND_UP)


def _own_price(access: ModelAccess, usage: Usage) -> Decimal | None:
    if (usual := access.input_price) is None or access.output_price is None:
        return None
    cost = usage.input_tokens * usual + usage.output_tokens * access.output_price
    if access.cache_read_price is not None:
        cost += usage.cache_read_tokens * (access.cache_read_price - usual)
    if access.cache_write_price is not None:
        cost += usage.cache_write_tokens * (access.cache_write_price - usual)
    return cost / _MILLION


def _list_price(access: ModelAccess, usage: Usage) -> Decimal | None:
    import genai_prices  # Slow to load, and only the gateway needs it.

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cache_write_1h_tokens=usage.cache_write_1h_tokens,
    )
    try:
        listed = genai_prices.calc_price(tokens, access.model, provider_id=access.price_list)
    except (LookupError, ValueError):
        return None
    return listed.total_price
