"""Tickets with memory beside those that the lot left without it."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from django.db.models import Count, Exists, OuterRef

from apps.learning import intervals
from apps.learning.intervals import Estimate, Sample
from apps.memory.models import Trial
from apps.profiles.models import ModelCall
from apps.sessions.models import Session
from apps.workflows.models import Run, Status, Step
from apps.workflows.models.runs import SETBACKS

FEWEST_TICKETS = 30
_LEVEL = 0.95
_LEVEL_OF_EACH_OF_THREE = 1 - (1 - _LEVEL) / 3

Verdict = Literal["not_measured", "too_few", "unclear", "better", "worse"]


@dataclass(frozen=True)
class Outcome:
    """Of one ticket, over all of its runs."""

    turns: int
    is_first_pass: bool
    cost_usd: float | None


@dataclass(frozen=True)
class Measure:
    name: str
    verdict: Verdict
    with_memory: Estimate | None = None
    without_memory: Estimate | None = None
    difference: Estimate | None = None


@dataclass(frozen=True)
class Comparison:
    percent: int
    with_memory: int
    without_memory: int
    unfinished: int
    measures: list[Measure]


def comparison_for(project_id: UUID) -> Comparison:
    """Of the tickets drawn at the latest share. Under another, the groups would differ in age."""
    trials = Trial.objects.filter(project_id=project_id)
    percent = trials.order_by("created_at").values_list("percent", flat=True).last() or 0
    lots = dict(trials.filter(percent=percent).values_list("ticket_id", "is_held_out"))
    outcomes = _outcomes(project_id, percent)
    given = [outcome for ticket, outcome in outcomes.items() if not lots.get(ticket, True)]
    held = [outcome for ticket, outcome in outcomes.items() if lots.get(ticket)]
    unfinished = len(lots) - len(given) - len(held)
    return Comparison(percent, len(given), len(held), unfinished, measures_of(given, held))


def _outcomes(project_id: UUID, percent: int) -> dict[UUID, Outcome]:
    """Of every ticket whose runs have ended, however they did."""
    runs = Run.objects.filter(project_id=project_id, ticket__memory_trial__percent=percent)
    budgets = runs.values("budget")
    sessions = Session.objects.filter(budget__in=budgets).values("id")
    calls = ModelCall.objects.filter(budget__in=budgets, session_id__in=sessions, fault="")
    turns = dict(calls.values_list("budget").annotate(Count("id")))
    setbacks = Step.objects.filter(run=OuterRef("id"), outcome__in=SETBACKS)
    rows = runs.annotate(was_set_back=Exists(setbacks)).values(
        *("ticket", "budget", "status", "ended_at", "was_set_back"),
        *("budget__spent_usd", "budget__unpriced_tokens"),
    )
    by_ticket = defaultdict(list)
    for row in rows:
        by_ticket[row["ticket"]].append(row)
    return {
        ticket: Outcome(
            turns=sum(turns.get(run["budget"], 0) for run in own),
            is_first_pass=all(
                r["status"] == Status.SUCCEEDED and not r["was_set_back"] for r in own
            ),
            cost_usd=None
            if any(run["budget__unpriced_tokens"] for run in own)
            else float(sum(run["budget__spent_usd"] for run in own)),
        )
        for ticket, own in by_ticket.items()
        if all(run["ended_at"] for run in own)
    }


def measures_of(given: list[Outcome], held: list[Outcome]) -> list[Measure]:
    groups = (given, held)
    turns = [[each.turns for each in group] for group in groups]
    passes = [[float(each.is_first_pass) for each in group] for group in groups]
    costs = [[each.cost_usd or 0 for each in group] for group in groups]
    is_priced = all(each.cost_usd is not None for each in given + held)
    return [
        _amount("turns", *turns),
        _share("first_pass_rate", *passes),
        _amount("cost_usd", *costs) if is_priced else Measure("cost_usd", "not_measured"),
    ]


def _amount(name: str, given: Sample, held: Sample) -> Measure:
    """Less is better. None at all means that the agents' calls did not pass through us."""
    if (given or held) and not any([*given, *held]):
        return Measure(name, "not_measured")
    gap = intervals.difference_of_means(given, held, _LEVEL_OF_EACH_OF_THREE)
    verdict = _verdict(gap, min(len(given), len(held)), if_more="worse", if_less="better")
    return Measure(name, verdict, intervals.mean(given, _LEVEL), intervals.mean(held, _LEVEL), gap)


def _share(name: str, given: Sample, held: Sample) -> Measure:
    gap = intervals.difference_of_rates(given, held, _LEVEL_OF_EACH_OF_THREE)
    verdict = _verdict(gap, min(len(given), len(held)), if_more="better", if_less="worse")
    return Measure(name, verdict, intervals.rate(given, _LEVEL), intervals.rate(held, _LEVEL), gap)


def _verdict(gap: Estimate | None, smaller: int, *, if_more: Verdict, if_less: Verdict) -> Verdict:
    if gap is None or smaller < FEWEST_TICKETS:
        return "too_few"
    return if_more if gap.low > 0 else if_less if gap.high < 0 else "unclear"
