from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal

from django.db.models import Count, F, Max, Q, QuerySet, Sum, TextChoices
from django.db.models.functions import Coalesce

from apps.orgs.access import Person
from apps.profiles.models import ModelCall
from apps.profiles.spend import Spend
from apps.projects.access import projects_for

_MICRODOLLAR = Decimal("0.000001")


class By(TextChoices):
    ORG = "org"
    PROJECT = "project"
    MODEL = "model"
    TICKET = "ticket"
    TIER = "tier"


_RUN, _KEY = "budget__run__", "budget__spawn_key__agent__"
_NO_TICKET = "Outside coordinators"
_ORG = {"org": "org__slug"}
_PROJECT = {**_ORG, "project": "project_slug"}
_GROUPS = {
    By.ORG: _ORG,
    By.PROJECT: _PROJECT,
    By.MODEL: {"provider": "provider", "model": "model"},
    By.TIER: {"tier": "tier"},
    By.TICKET: {**_PROJECT, "ticket": f"{_RUN}ticket__number"},
}
_FIGURES = (
    *("calls", "input_tokens", "cached_tokens", "output_tokens", "unpriced_tokens"),
    *("priced_usd", "cost_usd", "merged_tickets", "cost_per_merged_ticket_usd"),
)


@dataclass(frozen=True, kw_only=True)
class Line:
    """What one org, project, model, tier or ticket used."""

    org: str | None = None
    project: str | None = None
    provider: str | None = None
    model: str | None = None
    tier: str | None = None
    ticket: int | None = None
    title: str | None = None
    calls: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    unpriced_tokens: int
    priced_usd: Decimal
    merged_tickets: int

    @property
    def cost_usd(self) -> Decimal | None:
        tokens = self.input_tokens + self.output_tokens
        return Spend(self.priced_usd, tokens, self.unpriced_tokens).cost_usd

    @property
    def cost_per_merged_ticket_usd(self) -> Decimal | None:
        """Work that never merged is part of what the merges cost."""
        if self.cost_usd is None or not self.merged_tickets:
            return None
        return (self.cost_usd / self.merged_tickets).quantize(_MICRODOLLAR)


@dataclass(frozen=True)
class Report:
    columns: tuple[str, ...]
    lines: list[Line]


def calls_for(person: Person) -> QuerySet[ModelCall]:
    calls = ModelCall.objects.alias(project=Coalesce(f"{_RUN}project", f"{_KEY}project"))
    return calls.filter(project__in=projects_for(person).values("id"))


def report(
    calls: QuerySet[ModelCall],
    *,
    by: str,
    since: date | None = None,
    until: date | None = None,
    project: str = "",
) -> Report:
    """The dearest first. Both days are included, and they are UTC's."""
    slug = Coalesce(f"{_RUN}project__slug", f"{_KEY}project__slug")
    calls = calls.filter(fault="").annotate(project_slug=slug)
    if since:
        calls = calls.filter(created_at__gte=datetime.combine(since, time.min, UTC))
    if until:
        calls = calls.filter(created_at__lte=datetime.combine(until, time.max, UTC))
    if project:
        calls = calls.filter(Q(project_slug=project))

    group, tokens = _GROUPS[By(by)], F("input_tokens") + F("output_tokens")
    title = {"title": Max(f"{_RUN}title", default=_NO_TICKET)} if by == By.TICKET else {}
    merged = Q(budget__run__pull_request__merge_sha__gt="")
    totals = {
        **title,
        "calls": Count("id"),
        "input_tokens": Sum("input_tokens"),
        "cached_tokens": Sum("cached_tokens"),
        "output_tokens": Sum("output_tokens"),
        "unpriced_tokens": Sum(tokens, filter=Q(cost_usd=None), default=0),
        "priced_usd": Sum("cost_usd", default=0),
        "merged_tickets": Count(f"{_RUN}ticket", filter=merged, distinct=True),
    }
    # An annotation may not have the name of a field.
    rows = calls.values(*group.values()).annotate(**{f"all_{n}": of for n, of in totals.items()})
    lines = [
        Line(
            **{name: row[path] for name, path in group.items()},
            **{name: row[f"all_{name}"] for name in totals},
        )
        for row in rows.order_by("-all_priced_usd", "-all_unpriced_tokens", *group.values())
    ]
    return Report((*group, *title, *_FIGURES), lines)
