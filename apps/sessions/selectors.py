import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from apps.core.errors import Problem
from apps.core.tenancy import across_orgs
from apps.core.text import digest
from apps.orgs.access import Person
from apps.policy.vocabulary import Caller
from apps.projects.access import projects_for, projects_with_role
from apps.projects.models import Role
from apps.projects.provisions import reach_of
from apps.runner.protocol import REQUEST_KEY_HEADER
from apps.runner.tools.names import with_equivalents
from apps.sessions.models import Ask, Context, Session

Holder = Literal["runner", "agent"]


class SessionOver(Problem):
    status = 401

    def __init__(self) -> None:
        super().__init__("session_over", "This token belongs to no running session.")


def sessions_for(person: Person) -> QuerySet[Session]:
    sessions = Session.objects.filter(project__in=projects_for(person))
    return sessions.select_related("card", "routing")


def sessions_from(*origins: UUID) -> QuerySet[Session]:
    return Session.objects.filter(origin__in=origins).order_by("created_at")


def asks_for(person: Person) -> QuerySet[Ask]:
    asks = Ask.objects.filter(project__in=projects_for(person))
    return asks.select_related("project", "answered_by")


def open_asks() -> QuerySet[Ask]:
    return Ask.objects.filter(answer="", expires_at__gt=timezone.now())


def asks_waiting_for(person: Person) -> QuerySet[Ask]:
    return open_asks().filter(project__in=projects_with_role(person, Role.MEMBER))


@lru_cache(maxsize=4096)
def owner_of(token: str, holder: Holder) -> tuple[UUID, UUID]:
    """The org and the session that a token was made for. That never changes."""
    with across_orgs("look up a session's token"):
        sessions = Session.objects.filter(**{f"{holder}_token_hash": digest(token)})
        if owner := sessions.values_list("org_id", "id").first():
            return owner
    raise SessionOver


@lru_cache(maxsize=4096)
def caller_of(session_id: UUID) -> Caller:
    """A session as Cedar sees it. Later edits, such as to its project's slug, need not reach it."""
    session = Session.objects.select_related("project", "card").get(id=session_id)
    given = Context.objects.values_list("toolchain", "provisions").get(session=session)
    return as_caller(session, *given)


def as_caller(session: Session, toolchain: Any, provisions: Any) -> Caller:
    reach = reach_of(toolchain, provisions)
    return Caller(
        session_id=str(session.id),
        project_id=str(session.project_id),
        project_slug=session.project.slug,
        work_type=session.work_type,
        harness=session.harness,
        sandboxed=session.sandboxed,
        tools=with_equivalents(session.tools),
        registries=reach.during_setup,
        hosts=reach.always,
        plugins=[server.name for server in session.card.mcp_servers] if session.card else [],
        interactive=session.interactive,
    )


def session_of_agent(token: str) -> Session | None:
    with across_orgs("look up an agent's token"):
        return Session.objects.filter(agent_token_hash=digest(token)).first()


def presented_token(headers: Mapping[str, str]) -> str:
    """A model client puts its key wherever its provider expects it."""
    bearer = headers.get("authorization", "").partition(" ")[2]
    return (bearer or headers.get("x-api-key") or headers.get("x-goog-api-key") or "").strip()


def request_key(headers: Mapping[str, str]) -> str:
    """Empty unless the request came through a runner."""
    given = headers.get(REQUEST_KEY_HEADER, "")
    return given if re.fullmatch("[0-9a-f]{32}", given) else ""
