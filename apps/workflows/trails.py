"""Which entries of the audit chain belong to a run, or to a session."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from apps.audit.search import Search, Trail
from apps.sessions.models import Session
from apps.workflows.models import Run


def search_for(*, run: UUID | None = None, session: UUID | None = None, **terms: Any) -> Search:
    """An id that names nothing in this org matches no entry."""
    trails = []
    if run:
        found = Run.objects.filter(id=run).first()
        trails.append(trail_of(found) if found else Trail())
    if session:
        trails.append(_of_sessions(Session.objects.filter(id=session)))
    return Search(trails=trails, **terms)


def trail_of(run: Run) -> Trail:
    """Its children's sessions are its own, since they share its budget."""
    agents = run.budget.agents.values_list("id", flat=True)
    own = [run.id, run.ticket_id, run.budget_id, run.pull_request_id, *agents]
    sessions = _of_sessions(Session.objects.filter(budget=run.budget_id))
    return Trail([*filter(None, own), *sessions.subjects], sessions.actors)


def _of_sessions(sessions: QuerySet[Session]) -> Trail:
    found = list(sessions.only("routing"))
    subjects = [each for session in found for each in (session.id, session.routing_id) if each]
    return Trail(subjects, [session.label for session in found])
