"""The inspector: all that is on record of one session, a tab at a time."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.core.paginator import Page, Paginator
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import URLPattern, path

from apps.console import swarms
from apps.console.signin import for_members
from apps.core.errors import NotFound
from apps.memory.selectors import learnt_from, recalled_by
from apps.orgs.access import Person
from apps.profiles.caps import spend_of
from apps.profiles.models import ModelCall
from apps.routing.models import candidate_list
from apps.sessions.models import Session
from apps.sessions.selectors import sessions_for
from apps.swarm.selectors import agents, descendants_of, mail_of
from apps.workflows.selectors import runs_for

ROWS_PER_PAGE = 100

Shown = dict[str, Any]


def session_for(person: Person, session_id: UUID) -> Session:
    if (session := sessions_for(person).filter(id=session_id).first()) is None:
        raise NotFound("session")
    return session


def page_of(rows: QuerySet[Any], request: HttpRequest) -> Page[Any]:
    return Paginator(rows, ROWS_PER_PAGE).get_page(request.GET.get("page"))


def _activity(request: HttpRequest, session: Session) -> Shown:
    agent = agents().filter(id=session.origin).first()
    return {
        "page": page_of(session.activity.order_by("number"), request),
        "tree": swarms.tree_of(list(descendants_of(agent))) if agent else [],
    }


def _logs(request: HttpRequest, session: Session) -> Shown:
    printed = session.activity.filter(kind__in=["output", "error"])
    return {"page": page_of(printed.order_by("number"), request)}


def _context(request: HttpRequest, session: Session) -> Shown:
    return {"given": session.context}


def _calls(request: HttpRequest, session: Session) -> Shown:
    rulings = session.rulings.order_by("created_at", "id")
    only_denied = request.GET.get("show") == "denied"
    shown = rulings.filter(allowed=False) if only_denied else rulings
    return {"page": page_of(shown, request), "only_denied": only_denied}


def _cost(request: HttpRequest, session: Session) -> Shown:
    calls = ModelCall.objects.filter(session_id=session.id)
    return {"page": page_of(calls.order_by("created_at", "id"), request)}


def _memory(request: HttpRequest, session: Session) -> Shown:
    return {"recollections": recalled_by(session.id), "learnt": learnt_from(session.id)}


def _routing(request: HttpRequest, session: Session) -> Shown:
    if (decision := session.routing) is None:
        return {}
    ranking = decision.ranked
    ranked = {each.candidate: each for each in ranking.contenders} if ranking else {}
    candidates = enumerate(candidate_list.validate_python(decision.candidates))
    rows = [(candidate, ranked.get(index)) for index, candidate in candidates]
    return {"decision": decision, "ranking": ranking, "candidates": rows}


def _mail(request: HttpRequest, session: Session) -> Shown:
    return {"page": page_of(mail_of(session.origin).order_by("created_at", "id"), request)}


_TABS: list[tuple[str, str, Callable[[HttpRequest, Session], Shown]]] = [
    ("activity", "Activity", _activity),
    ("logs", "Logs", _logs),
    ("context", "Context", _context),
    ("calls", "Tool calls", _calls),
    ("cost", "Cost", _cost),
    ("memory", "Memory", _memory),
    ("routing", "Routing", _routing),
    ("mail", "Mail", _mail),
]


def _route_of(tab: str) -> str:
    return "session" if tab == "activity" else f"session-{tab}"


def _around_each_tab(person: Person, session: Session) -> Shown:
    return {
        "session": session,
        "tabs": [(_route_of(tab), label) for tab, label, _ in _TABS],
        "run": runs_for(person).filter(budget_id=session.budget_id).first(),
        "agent": agents().filter(id=session.origin).first(),
        "spend": spend_of(session.id),
        "rulings": session.rulings.aggregate(
            all=Count("id"), denied=Count("id", filter=Q(allowed=False))
        ),
    }


def _route_to(tab: str, look: Callable[[HttpRequest, Session], Shown]) -> URLPattern:
    @for_members
    def view(request: HttpRequest, person: Person, session_id: UUID) -> HttpResponse:
        session = session_for(person, session_id)
        shown = _around_each_tab(person, session) | look(request, session)
        return render(request, f"console/session/{tab}.html", shown)

    ending = "" if tab == "activity" else f"{tab}/"
    return path(f"sessions/<uuid:session_id>/{ending}", view, name=_route_of(tab))


urlpatterns = [_route_to(tab, look) for tab, _, look in _TABS]
