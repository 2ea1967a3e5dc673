from uuid import UUID

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from apps.console import swarms
from apps.console.signin import for_members
from apps.core.errors import NotFound
from apps.orgs.access import Person
from apps.sessions.models import Session
from apps.sessions.selectors import sessions_for
from apps.swarm.selectors import agents, descendants_of, mail_of
from apps.workflows import selectors

ACTIVITY_PER_PAGE = 200


def _session_for(person: Person, session_id: UUID) -> Session:
    if (session := sessions_for(person).filter(id=session_id).first()) is None:
        raise NotFound("session")
    return session


@for_members
def session_page(request: HttpRequest, person: Person, session_id: UUID) -> HttpResponse:
    session = _session_for(person, session_id)
    agent = agents().filter(id=session.origin).first()
    activity = Paginator(session.activity.order_by("number"), ACTIVITY_PER_PAGE)
    context = {
        "session": session,
        "run": selectors.runs_for(person).filter(budget_id=session.budget_id).first(),
        "agent": agent,
        "tree": swarms.tree_of(list(descendants_of(agent))) if agent else [],
        "page": activity.get_page(request.GET.get("page")),
        "rulings": session.rulings.count(),
        "denials": session.rulings.filter(allowed=False).order_by("created_at")[:100],
    }
    return render(request, "console/session.html", context)


@for_members
def mail_page(request: HttpRequest, person: Person, session_id: UUID) -> HttpResponse:
    session = _session_for(person, session_id)
    mail = Paginator(mail_of(session.origin).order_by("created_at", "id"), 100)
    context = {"session": session, "page": mail.get_page(request.GET.get("page"))}
    return render(request, "console/mail.html", context)


urlpatterns = [
    path("sessions/<uuid:session_id>/", session_page, name="session"),
    path("sessions/<uuid:session_id>/mail/", mail_page, name="session-mail"),
]
