"""Writing down each model call, and adding it to every total that a cap looks at."""

from dataclasses import dataclass
from uuid import UUID

from django.db.models import F

from apps.core.unit import unit_of_work
from apps.profiles.arms import ModelAccess
from apps.profiles.models import Budget, DailySpend, Fault, ModelCall
from apps.profiles.tokens import Usage, price


@dataclass(frozen=True)
class Spender:
    """A session, as far as its model calls are concerned."""

    session_id: UUID
    project_id: UUID
    budget: Budget
    access: ModelAccess


def _call_by(spender: Spender) -> ModelCall:
    return ModelCall(
        budget=spender.budget,
        session_id=spender.session_id,
        provider=spender.access.provider,
        model=spender.access.model,
        tier=spender.access.tier,
    )


@unit_of_work
def record_usage(spender: Spender, usage: Usage) -> ModelCall:
    call = _call_by(spender)
    call.input_tokens, call.output_tokens = usage.input_tokens, usage.output_tokens
    call.cached_tokens, call.estimated = usage.cache_read_tokens, usage.estimated
    call.cost_usd = price(spender.access, usage)
    call.save()

    tokens = usage.input_tokens + usage.output_tokens
    more = {
        "spent_usd": F("spent_usd") + (call.cost_usd or 0),
        "tokens": F("tokens") + tokens,
        "unpriced_tokens": F("unpriced_tokens") + (tokens if call.cost_usd is None else 0),
    }
    Budget.objects.filter(id=spender.budget.id).update(**more)
    today, _ = DailySpend.objects.get_or_create(
        project_id=spender.project_id, day=call.created_at.date()
    )
    DailySpend.objects.filter(id=today.id).update(**more)
    return call


def record_fault(spender: Spender, fault: Fault, message: str) -> None:
    call = _call_by(spender)
    call.cost_usd, call.fault, call.fault_message = 0, fault, message
    call.save()
