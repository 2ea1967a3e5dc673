"""What one person may do at a session's terminal, as things stand."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from apps.core.errors import NotFound
from apps.core.queries import one_or_none
from apps.orgs.access import Person
from apps.projects.access import has_role
from apps.projects.models import Role
from apps.runner.protocol import Frame, Request
from apps.runner.terminal.rendering import rendered
from apps.sessions.models import Activity
from apps.sessions.selectors import sessions_for
from apps.terminal.pens import requests_open_in, why_it_has_no_pen

_LAST_ACTIVITIES = 300
_LAST_CHARACTERS = 200_000


@dataclass(frozen=True)
class Standing:
    state: str
    has_ended: bool
    is_a_member: bool
    objection: str
    """Why they cannot take the pen, if they cannot."""
    requests: list[Request]
    holder: str
    generation: int


def standing_of(person: Person, session_id: UUID) -> Standing:
    sessions = (
        sessions_for(person).select_related(None).select_related("pen__holder__user", "recording")
    )
    if (session := one_or_none(sessions.filter(id=session_id))) is None:
        raise NotFound("session")
    is_a_member = has_role(person, session.project_id, Role.MEMBER)
    pen = getattr(session, "pen", None)
    return Standing(
        state=session.state,
        has_ended=session.ended_at is not None,
        is_a_member=is_a_member,
        objection=why_it_has_no_pen(session) if is_a_member else "A viewer can only watch.",
        requests=requests_open_in(session),
        holder=str(pen.holder) if pen and pen.holder and not session.ended_at else "",
        generation=pen.generation if pen else 0,
    )


def last_screen_of(session_id: UUID) -> Frame:
    """For a session that has ended, whose frames are soon gone."""
    latest = Activity.objects.filter(session=session_id).order_by("-number")[:_LAST_ACTIVITIES]
    rows: list[Any] = list(latest.values_list("kind", "text"))
    text = "".join(rendered(kind, text) for kind, text in reversed(rows))
    return Frame(0, "", text[-_LAST_CHARACTERS:])
