"""A run's path through its graph. The page asks only for the steps that it does not have."""

from collections import defaultdict
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path, reverse

from apps.console.drawings import shapes_of
from apps.console.signin import for_members
from apps.console.templatetags.console import tone
from apps.orgs.access import Person
from apps.sessions.selectors import sessions_from
from apps.workflows.models import Run
from apps.workflows.selectors import run_for

STEPS_PER_ANSWER = 2000
_REASON_CHARACTERS = 200
_FIELDS = ("id", "number", "node", "came_from", "lane", "outcome", "created_at", "ended_at")


@for_members
def graph_page(request: HttpRequest, person: Person, run_id: UUID) -> HttpResponse:
    run = run_for(person, run_id)
    start = {
        "drawing": shapes_of(run.revision.graph),
        "news": _news_of(run, after=0, still_open=[]),
        "newsUrl": reverse("run-graph-steps", args=[run.id]),
    }
    return render(request, "console/run_graph.html", {"run": run, "start": start})


@for_members
def steps(request: HttpRequest, person: Person, run_id: UUID) -> HttpResponse:
    after, still_open = (_numbers_in(request.GET.get(name, "")) for name in ("after", "open"))
    run = run_for(person, run_id)
    return JsonResponse(_news_of(run, after=max(after, default=0), still_open=still_open))


def _numbers_in(text: str) -> list[int]:
    return [int(each) for each in text.split(",") if each.isdecimal() and len(each) < 10]


def _news_of(run: Run, *, after: int, still_open: list[int]) -> dict[str, Any]:
    wanted = run.steps.filter(Q(number__gt=after) | Q(number__in=still_open))
    rows = list(wanted.values(*_FIELDS, why=Left("reason", _REASON_CHARACTERS))[:STEPS_PER_ANSWER])
    sessions = defaultdict(list)
    found = sessions_from(*(row["id"] for row in rows)).values_list("origin", "id")
    for origin, session_id in found:
        sessions[origin].append(reverse("session", args=[session_id]))
    return {
        "steps": [_as_sent(row, sessions[row["id"]]) for row in rows],
        "hasMore": len(rows) == STEPS_PER_ANSWER,
        "hasEnded": run.ended_at is not None,
        "status": run.status,
        "tone": tone(run.status),
        "reason": run.reason[:_REASON_CHARACTERS],
    }


def _as_sent(row: Any, sessions: list[str]) -> dict[str, Any]:
    step = {
        "number": row["number"],
        "node": row["node"],
        "from": row["came_from"],
        "lane": row["lane"],
        "outcome": row["outcome"],
        "reason": row["why"],
        "began": row["created_at"].timestamp(),
        "ended": row["ended_at"] and row["ended_at"].timestamp(),
        "sessions": sessions,
    }
    return {key: value for key, value in step.items() if value}


urlpatterns = [
    path("runs/<uuid:run_id>/graph/", graph_page, name="run-graph"),
    path("runs/<uuid:run_id>/graph/steps", steps, name="run-graph-steps"),
]
