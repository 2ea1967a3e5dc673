"""What a model call cost, and whether another may be made."""

from dataclasses import dataclass
from decimal import ROUND_UP, Decimal
from uuid import UUID

from django.db.models import F, Sum

from apps.core.unit import unit_of_work
from apps.profiles.arms import ModelAccess
from apps.profiles.models import Budget, Fault, ModelCall

_MILLION = 1_000_000
_MICRODOLLAR = Decimal("0.000001")


@dataclass(frozen=True)
class Usage:
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    estimated: bool = False


def price(access: ModelAccess, usage: Usage) -> Decimal | None:
    """The profile's prices, else the list price, else None."""
    if access.input_price is not None and access.output_price is not None:
        cost = usage.input_tokens * access.input_price + usage.output_tokens * access.output_price
        return (cost / _MILLION).quantize(_MICRODOLLAR, ROUND_UP)

    import genai_prices  # Slow to load, and only the gateway needs it.

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    try:
        listed = genai_prices.calc_price(tokens, access.model, provider_id=access.provider)
    except (LookupError, ValueError):
        return None
    return listed.total_price.quantize(_MICRODOLLAR, ROUND_UP)


def why_spent(budget_id: UUID, session_id: UUID, access: ModelAccess) -> str | None:
    """Why this session may make no further call, or None if it may."""
    budget = Budget.objects.get(id=budget_id)
    raise_it = "Its work is saved. Retry with a higher --budget."
    if budget.spent_usd >= budget.limit_usd:
        return f"The run has reached its cap of ${budget.limit_usd.normalize():f}. {raise_it}"
    if budget.unpriced_tokens >= budget.unpriced_token_limit:
        return f"The run has reached its cap of {budget.unpriced_token_limit:,} tokens. {raise_it}"
    if access.session_cap_usd is not None:
        calls = ModelCall.objects.filter(session_id=session_id)
        if calls.aggregate(spent=Sum("cost_usd", default=0))["spent"] >= access.session_cap_usd:
            return (
                f"The session has reached the cap of the profile {access.profile}. "
                "Its work is saved. Retry to go on in a new session."
            )
    return None


@unit_of_work
def record_usage(budget_id: UUID, session_id: UUID, access: ModelAccess, usage: Usage) -> None:
    cost = price(access, usage)
    tokens = usage.input_tokens + usage.output_tokens
    ModelCall.objects.create(
        budget_id=budget_id,
        session_id=session_id,
        provider=access.provider,
        model=access.model,
        input_tokens=usage.input_tokens,
        cached_tokens=usage.cache_read_tokens,
        output_tokens=usage.output_tokens,
        estimated=usage.estimated,
        cost_usd=cost,
    )
    Budget.objects.filter(id=budget_id).update(
        spent_usd=F("spent_usd") + (cost or 0),
        tokens=F("tokens") + tokens,
        unpriced_tokens=F("unpriced_tokens") + (tokens if cost is None else 0),
    )


def record_fault(
    budget_id: UUID, session_id: UUID, access: ModelAccess, fault: Fault, message: str
) -> None:
    ModelCall.objects.create(
        budget_id=budget_id,
        session_id=session_id,
        provider=access.provider,
        model=access.model,
        cost_usd=0,
        fault=fault,
        fault_message=message,
    )
