"""How the org's work is going, as far as the person's projects show it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import path

from apps.console import figures, forest
from apps.console.charts import Chart, chart_of
from apps.console.current import render_current
from apps.console.figures import Outcomes
from apps.console.filters import FleetFilters, LineageFilters
from apps.console.periods import Period
from apps.console.signin import for_members
from apps.console.templatetags.listing import span
from apps.orgs.access import Person
from apps.sessions.models import Session
from apps.swarm.models import Agent
from apps.workflows.models import Run


@dataclass(frozen=True)
class Panel:
    title: str
    figure: str
    """For the whole period. Empty if there is nothing to work it out from."""
    meaning: str
    chart: Chart


def _dollars(usd: float) -> str:
    return f"${usd:,.{4 if 0 < usd < 0.01 else 2}f}"


def _hours(seconds: float) -> str:
    return span(seconds) if seconds < 86_400 else f"{seconds / 3_600:,.0f}h"


def outcome_panels(runs: QuerySet[Run], period: Period) -> list[Panel]:
    outcomes = figures.outcomes_of(runs, period)
    total = sum(outcomes.values(), Outcomes())

    def panel(
        title: str, name: str, words: Callable[[float], str], meaning: str, top: float = 0
    ) -> Panel:
        figure_of = attrgetter(name)
        values = {start: figure_of(each) for start, each in outcomes.items()}
        figure = "" if figure_of(total) is None else words(figure_of(total))
        return Panel(title, figure, meaning, chart_of(values, period, words, top=top))

    cost = "What all ended runs spent on models, for each that merged."
    if unpriced := total.spend.unpriced_tokens:
        cost += f" It leaves out {unpriced:,} tokens with no known price."
    time = "The median from a run's start to its end, with waits for people."
    first_pass = "Merged with no setback, of runs that merged or had one."
    return [
        panel("Throughput", "merged", "{:,} merged".format, "Runs that ended with a merge."),
        panel("Time to merge", "median_seconds_to_merge", span, time),
        panel("First-pass rate", "first_pass_rate", "{:.0%}".format, first_pass, top=1),
        panel("Cost per merged ticket", "usd_per_merge", _dollars, cost),
    ]


def _panels(runs: QuerySet[Run], sessions: QuerySet[Session], period: Period) -> list[Panel]:
    seconds = figures.session_seconds_of(sessions, period)
    meaning = f"How long sessions held a place, by the {period.unit} of their dispatch."
    pool_time = Panel(
        "Pool time", _hours(sum(seconds.values())), meaning, chart_of(seconds, period, _hours)
    )
    return [*outcome_panels(runs, period), pool_time]


@for_members
def fleet(request: HttpRequest, person: Person) -> HttpResponse:
    filters = FleetFilters(request, person)
    runs, sessions = filters.narrow(Run.objects.all()), filters.narrow(Session.objects.all())
    live, pools = figures.live_runs_among(runs), figures.pool_use_by(sessions)
    context = {
        "filters": filters,
        "live": live.items(),
        "live_total": sum(live.values()),
        "pools": pools,
        "running_sessions": sum(use.running for use in pools),
        "panels": partial(_panels, runs, sessions, filters.span),  # A poll does not draw them.
    }
    return render_current(
        request, "console/fleet/figures.html", context, part="console/fleet/now.html"
    )


@for_members
def lineage(request: HttpRequest, person: Person) -> HttpResponse:
    filters = LineageFilters(request, person)
    trees = forest.trees_with(filters.narrow(Agent.objects.all()), since=filters.span.starts()[0])
    context = {"filters": filters, "trees": trees, "is_full": len(trees) == forest.MAX_SWARMS}
    return render_current(
        request, "console/fleet/lineage.html", context, part="console/fleet/trees.html"
    )


urlpatterns = [
    path("fleet/", fleet, name="fleet"),
    path("fleet/lineage/", lineage, name="fleet-lineage"),
]
