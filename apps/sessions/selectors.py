from collections.abc import Mapping
from uuid import UUID

from django.db.models import QuerySet

from apps.core.tenancy import across_orgs
from apps.core.text import digest
from apps.orgs.access import Person
from apps.projects.access import projects_for
from apps.sessions.models import Session


def sessions_for(person: Person) -> QuerySet[Session]:
    sessions = Session.objects.filter(project__in=projects_for(person))
    return sessions.select_related("card", "routing")


def sessions_from(*origins: UUID) -> QuerySet[Session]:
    return Session.objects.filter(origin__in=origins).order_by("created_at")


def session_of_runner(token: str) -> Session | None:
    with across_orgs("look up a runner's token"):
        return Session.objects.filter(runner_token_hash=digest(token)).first()


def session_of_agent(token: str) -> Session | None:
    with across_orgs("look up an agent's token"):
        return Session.objects.filter(agent_token_hash=digest(token)).first()


def presented_token(headers: Mapping[str, str]) -> str:
    """A model client puts its key wherever its provider expects it."""
    bearer = headers.get("authorization", "").partition(" ")[2]
    return (bearer or headers.get("x-api-key") or headers.get("x-goog-api-key") or "").strip()
