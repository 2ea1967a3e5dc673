"""The fleet's figures. Each function is given the rows that the person may see, and reads those."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from statistics import median

from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import (
    Count,
    DateTimeField,
    Exists,
    Expression,
    F,
    FloatField,
    Func,
    Min,
    OuterRef,
    Q,
    QuerySet,
    Sum,
    Value,
)
from django.db.models.functions import Coalesce, Now

from apps.console.periods import Period
from apps.core.tenancy import require_org_id
from apps.pools.models import DEFAULT_POOL, Pool
from apps.profiles.spend import Spend
from apps.sessions.models import Session, State
from apps.workflows.models import SETBACKS, Run, Status, Step

_LIVE = [Status.RUNNING, Status.WAITING, Status.ESCALATED, Status.PAUSED]


@dataclass(frozen=True)
class Outcomes:
    """Of some runs that have ended. A figure is None where there is nothing to divide by."""

    seconds_to_merge: list[float] = field(default_factory=list)
    first_passes: int = 0
    set_back: int = 0
    spend: Spend = field(default_factory=lambda: Spend(Decimal(0), 0, 0))

    def __add__(self, other: "Outcomes") -> "Outcomes":
        return Outcomes(
            self.seconds_to_merge + other.seconds_to_merge,
            self.first_passes + other.first_passes,
            self.set_back + other.set_back,
            self.spend + other.spend,
        )

    @property
    def merged(self) -> int:
        return len(self.seconds_to_merge)

    @property
    def median_seconds_to_merge(self) -> float | None:
        return median(self.seconds_to_merge) if self.merged else None

    @property
    def first_pass_rate(self) -> float | None:
        """A run that neither merged nor had a setback says nothing about the work."""
        judged = self.first_passes + self.set_back
        return self.first_passes / judged if judged else None

    @property
    def usd_per_merge(self) -> float | None:
        """Runs that did not merge were paid for too."""
        return float(self.spend.priced_usd) / self.merged if self.merged else None


@dataclass(frozen=True)
class PoolUse:
    name: str
    places: int
    """The pool's capacity, or the org's share if that is less."""
    running: int
    queued: int


def _seconds_between(start: str, end: Expression | F) -> Func:
    template = "date_part('epoch', %(expressions)s)"
    return Func(end, F(start), template=template, arg_joiner=" - ", output_field=FloatField())


def _start_of(moment: str, period: Period) -> Func:
    """Its hour or day. `Trunc` would look up the time zone for each row."""
    step, origin = Value(period.step), Value(period.starts()[0])
    return Func(step, F(moment), origin, function="date_bin", output_field=DateTimeField())


def outcomes_of(runs: QuerySet[Run], period: Period) -> dict[datetime, Outcomes]:
    """By the hour or the day in which each run ended."""
    outcomes = {start: Outcomes() for start in period.starts()}
    setbacks = Step.objects.filter(org_id=require_org_id(), outcome__in=SETBACKS)
    merged = Q(pull_request__merge_sha__gt="")
    groups = (
        runs.filter(ended_at__gte=min(outcomes))
        .values(
            start=_start_of("ended_at", period),
            was_set_back=Q(status=Status.FAILED) | Exists(setbacks.filter(run=OuterRef("id"))),
        )
        .annotate(
            runs=Count("id"),
            merges=ArrayAgg(_seconds_between("created_at", F("ended_at")), filter=merged),
            usd=Sum("budget__spent_usd"),
            tokens=Sum("budget__tokens"),
            unpriced=Sum("budget__unpriced_tokens"),
        )
    )
    for group in groups:
        merges, was_set_back = group["merges"] or [], group["was_set_back"]
        outcomes[group["start"]] = outcomes.get(group["start"], Outcomes()) + Outcomes(
            seconds_to_merge=merges,
            first_passes=0 if was_set_back else len(merges),
            set_back=group["runs"] if was_set_back else 0,
            spend=Spend(group["usd"], group["tokens"], group["unpriced"]),
        )
    return outcomes


def session_seconds_of(sessions: QuerySet[Session], period: Period) -> dict[datetime, float]:
    """How long sessions have held a place in a pool, by the hour or the day of their dispatch."""
    seconds = dict.fromkeys(period.starts(), 0.0)
    held = Sum(_seconds_between("started_at", Coalesce("ended_at", Now())), default=0.0)
    recent = sessions.filter(created_at__gte=min(seconds))
    groups = recent.values(start=_start_of("created_at", period)).annotate(held=held)
    return seconds | {group["start"]: group["held"] for group in groups}


def live_runs_among(runs: QuerySet[Run]) -> dict[str, int]:
    counts = runs.filter(status__in=_LIVE).values_list("status").annotate(Count("id"))
    return {status.value: 0 for status in _LIVE} | dict(counts)


def pool_use_by(sessions: QuerySet[Session]) -> list[PoolUse]:
    """Of the default pool, and of any other that they are in."""
    live = sessions.filter(ended_at=None).values_list("pool__name", "state").annotate(Count("id"))
    counts = Counter({(name, state): count for name, state, count in live})
    pools = Pool.objects.filter(name__in=[DEFAULT_POOL, *(name for name, _ in counts)])
    return [
        PoolUse(name, places, counts[name, State.RUNNING], counts[name, State.QUEUED])
        for name, places in pools.values_list("name").annotate(Min("capacity")).order_by("name")
    ]
