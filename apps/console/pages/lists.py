"""Runs and sessions, newest first. Neither list is counted, so a long history costs nothing."""

from dataclasses import dataclass
from typing import Any

from django.db.models import F, OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.urls import path

from apps.console.checklist import checklist_for
from apps.console.current import render_current
from apps.console.filters import ListFilters, RunFilters, SessionFilters
from apps.console.signin import for_members
from apps.orgs.access import Person
from apps.sessions.selectors import sessions_for
from apps.swarm.models import Agent
from apps.workflows.models import Run
from apps.workflows.selectors import runs_for

ROWS_PER_PAGE = 50
_NEWEST_FIRST = ("-created_at", "-id")


@dataclass(frozen=True)
class Page:
    rows: list[Any]
    has_older: bool


def _page_of(rows: QuerySet[Any], filters: ListFilters) -> Page:
    """It starts after a row and not at an offset, so new rows do not shift it.

    The ids are found first, with no join, so that only one page of rows is ever joined.
    """
    table = rows.model.objects.all()
    wanted = filters.narrow(table).order_by(*_NEWEST_FIRST)
    if before := filters.given("before"):
        moment = Subquery(table.filter(id=before).values("created_at"))
        wanted = wanted.filter(created_at__lte=moment).exclude(created_at=moment, id__gte=before)
    ids = list(wanted.values_list("id", flat=True)[: ROWS_PER_PAGE + 1])
    shown = rows.filter(id__in=ids[:ROWS_PER_PAGE]).order_by(*_NEWEST_FIRST)
    return Page(list(shown), has_older=len(ids) > ROWS_PER_PAGE)


@for_members
def run_list(request: HttpRequest, person: Person) -> HttpResponse:
    filters = RunFilters(request, person)
    runs = runs_for(person).select_related("ticket").defer("ticket__title", "ticket__body")
    runs = runs.defer("pull_request__body", "toolchain", "provisions", "arms")
    page = _page_of(runs, filters)
    is_new_here = not (page.rows or filters.narrows)
    context = {"filters": filters, "page": page, "checklist": is_new_here and checklist_for(person)}
    return render_current(
        request, "console/lists/runs.html", context, part="console/lists/run_rows.html"
    )


@for_members
def session_list(request: HttpRequest, person: Person) -> HttpResponse:
    filters = SessionFilters(request, person)
    sessions = (
        sessions_for(person)
        .select_related(None)
        .only("state", "harness", "model", "screen", "created_at", "started_at", "ended_at")
        .annotate(
            project_slug=F("project__slug"),
            title=Subquery(Run.objects.filter(budget=OuterRef("budget")).values("title")),
            handle=Subquery(Agent.objects.filter(id=OuterRef("origin")).values("handle")),
        )
    )
    context = {"filters": filters, "page": _page_of(sessions, filters)}
    return render_current(
        request, "console/lists/sessions.html", context, part="console/lists/session_rows.html"
    )


urlpatterns = [
    path("", run_list, name="runs"),
    path("sessions/", session_list, name="sessions"),
]
