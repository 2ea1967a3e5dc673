"""Whether a session may spend any more: under its own cap, its budget, its project's, its org's."""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from django.db.models import F, Q, Sum

from apps.profiles.metering import Spender
from apps.profiles.models import Budget, Cap, ModelCall
from apps.profiles.spend import Limit, Spend

_SAVED = "Its work is saved."
_TOKENS = F("input_tokens") + F("output_tokens")
_TOTALS = {
    "priced_usd": Sum("cost_usd", default=0),
    "tokens": Sum(_TOKENS, default=0),
    "unpriced_tokens": Sum(_TOKENS, filter=Q(cost_usd=None), default=0),
}


@dataclass(frozen=True)
class Allowance:
    """A project's or an org's cap, with what has been spent under it in this period."""

    project_id: UUID | None
    period: str
    limit: Limit
    spend: Spend


def allowances_of(project_id: UUID) -> list[Allowance]:
    caps = Cap.objects.filter(Q(project=None) | Q(project_id=project_id))
    return [Allowance(cap.project_id, cap.period, cap.limit, cap.spend()) for cap in caps]


def why_spent(spender: Spender, allowances: Iterable[Allowance]) -> str | None:
    """Why this session may make no further call, or None if it may."""
    budget = spender.budget
    return _budget_spent(budget) or _session_spent(spender) or _shared_spent(budget, allowances)


def why_no_more_work(budget: Budget, project_id: UUID) -> str | None:
    """Why no session that began now could call a model."""
    return _budget_spent(Budget.objects.get(id=budget.id)) or _shared_spent(
        budget, allowances_of(project_id)
    )


def _is_a_keys(budget: Budget) -> bool:
    """A spawn key has no run to retry or to resume. Ask only once a cap is reached: it queries."""
    return hasattr(budget, "spawn_key")


def _shared_spent(budget: Budget, allowances: Iterable[Allowance]) -> str | None:
    for cap in allowances:
        if reached := cap.limit.reached_by(cap.spend):
            onward = (
                "The work so far is saved. Dispatch again"
                if _is_a_keys(budget)
                else "The run's work is saved. It goes on"
            )
            return (
                f"The {'project' if cap.project_id else 'org'} has reached its cap of "
                f"{reached} a {cap.period}. {onward} "
                f"once an admin raises that cap, or the next {cap.period} begins."
            )
    return None


def _budget_spent(budget: Budget) -> str | None:
    for flag, limit in (
        ("--budget", Limit(usd=budget.limit_usd)),
        ("--budget-tokens", Limit(tokens=budget.limit_tokens)),
    ):
        if reached := limit.reached_by(budget.spend):
            if _is_a_keys(budget):
                advice = "The work so far is saved. Go on with a new key."
                return f"The spawn key has reached its cap of {reached}. {advice}"
            return f"The run has reached its cap of {reached}. {_SAVED} Retry with a higher {flag}."
    return None


def _session_spent(spender: Spender) -> str | None:
    access = spender.access
    limit = Limit(access.session_cap_usd, access.session_cap_tokens)
    if limit and (reached := limit.reached_by(spend_of(spender.session_id))):
        onward = "dispatch again" if _is_a_keys(spender.budget) else "retry"
        return (
            f"The session has reached the cap of the profile {access.profile}, {reached}. "
            f"{_SAVED} Raise that cap, or {onward} to go on in a new session."
        )
    return None


def spend_of(*session_ids: UUID) -> Spend:
    return Spend(**ModelCall.objects.filter(session_id__in=session_ids).aggregate(**_TOTALS))


def spend_by_session(budget_id: UUID) -> dict[UUID, Spend]:
    rows = ModelCall.objects.filter(budget_id=budget_id).values("session_id").annotate(**_TOTALS)
    totals = rows.values_list("session_id", *_TOTALS)
    return {session_id: Spend(*figures) for session_id, *figures in totals}
