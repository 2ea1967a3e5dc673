"""The swarm view: the lineage tree, one session's terminal, and the rail."""

from typing import Any
from uuid import UUID

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from apps.console import swarms
from apps.console.middleware import also_allowing
from apps.console.pages.sessions import session_for
from apps.console.signin import for_members
from apps.orgs.access import Person
from apps.sessions.models import Session
from apps.sessions.selectors import sessions_for
from apps.swarm.selectors import rail_of, swarm_of
from apps.workflows.models import Run
from apps.workflows.selectors import run_for, runs_for

MESSAGES_PER_PAGE = 100

# xterm.js makes style sheets as it runs, and gives a cell its exact colour in an attribute.
with_a_terminal = also_allowing("style-src 'self' 'nonce-{nonce}'; style-src-attr 'unsafe-inline'")


@with_a_terminal
@for_members
def run_swarm(request: HttpRequest, person: Person, run_id: UUID) -> HttpResponse:
    """It follows the run from each stage's session to the next."""
    run = run_for(person, run_id)
    stages = sessions_for(person).filter(budget=run.budget_id, depth=0)
    return _show(request, run.budget_id, run, stages.order_by("created_at").last())


@with_a_terminal
@for_members
def watch(request: HttpRequest, person: Person, session_id: UUID) -> HttpResponse:
    session = session_for(person, session_id)
    run = runs_for(person).filter(budget=session.budget_id).first()
    return _show(request, session.budget_id, run, session)


def _show(
    request: HttpRequest, budget_id: UUID, run: Run | None, session: Session | None
) -> HttpResponse:
    watched = str(session.id) if session else ""
    version = f"{run and (run.waiting_for or run.status)}-{swarms.version_of(budget_id)}"
    is_a_poll = "HX-Request" in request.headers
    if is_a_poll and request.GET.get("watched") != watched:
        return HttpResponse(headers={"HX-Refresh": "true"})
    if is_a_poll and request.GET.get("version") == version:
        return HttpResponse(status=204)
    rail = Paginator(rail_of(budget_id).order_by("-created_at", "id"), MESSAGES_PER_PAGE)
    swarm = list(swarm_of(budget_id))
    names = {agent.id: agent.name for agent in swarm}
    context: dict[str, Any] = {
        "run": run,
        "session": session,
        "name": session and names.get(session.origin, "Tests"),
        "watched": watched,
        "version": version,
        "tree": swarms.tree_of(swarm),
        "checks": Session.objects.filter(budget=budget_id, harness="").order_by("created_at"),
        "page": rail.get_page(request.GET.get("page")),
    }
    return render(request, "console/swarm.html", context)


urlpatterns = [
    path("runs/<uuid:run_id>/swarm/", run_swarm, name="run-swarm"),
    path("sessions/<uuid:session_id>/watch/", watch, name="session-watch"),
]
