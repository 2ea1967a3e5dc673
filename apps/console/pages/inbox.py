"""The calls, questions, sign-offs, approvals and escalations that wait for a person."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import OuterRef, Subquery
from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils.timesince import timesince, timeuntil

from apps.collab.selectors import consultations_waiting_for
from apps.console.signin import for_members
from apps.core.text import digest
from apps.orgs.access import Person
from apps.sessions.selectors import asks_waiting_for
from apps.workflows.selectors import gates_waiting_for, runs_waiting_for

RUNS_PER_PAGE = 50


@for_members
def inbox(request: HttpRequest, person: Person) -> HttpResponse:
    oldest = gates_waiting_for(person).filter(step__run=OuterRef("id")).order_by("step__number")
    runs = (
        runs_waiting_for(person)
        .select_related("project", "ticket", "budget")
        .defer("ticket__body")
        .annotate(
            since=Subquery(oldest.values("step__created_at")[:1]),
            kind=Subquery(oldest.values("step__kind")[:1]),
            question=Subquery(oldest.values("question")[:1]),
        )
        .order_by("since", "id")
    )
    page = Paginator(runs, RUNS_PER_PAGE).get_page(request.GET.get("page"))
    shown: list[Any] = list(page)  # The stubs lose the annotation in a page.
    rows = [(run.id, run.since, run.question, timesince(run.since)) for run in shown]
    waiting = asks_waiting_for(person).select_related("project").order_by("expires_at")
    asks = list(waiting.defer("target").annotate(start=Left("target", 160))[:RUNS_PER_PAGE])
    calls = [(ask.id, timeuntil(ask.expires_at)) for ask in asks]
    undecided = consultations_waiting_for(person).select_related("collaboration__project")
    questions = list(undecided.order_by("created_at")[:RUNS_PER_PAGE])
    version = digest(repr([page.paginator.count, rows, calls, [q.id for q in questions]]))[:16]
    # In a header, since the links to other pages would inherit a parameter.
    if request.headers.get("Shown-Version") == version:
        return HttpResponse(status=204)
    context = {"page": page, "asks": asks, "questions": questions, "version": version}
    return render(request, "console/inbox.html", context)


urlpatterns = [path("inbox/", inbox, name="inbox")]
