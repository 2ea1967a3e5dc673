"""Who holds a session's pen. PostgreSQL says so, and each change is on the chain."""

from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from apps.audit import services as audit
from apps.core import events
from apps.core.actors import SYSTEM, Actor
from apps.core.errors import NotFound, Refusal
from apps.core.unit import unit_of_work
from apps.core.wakeups import wake
from apps.orgs.access import Person
from apps.projects.access import require_role
from apps.projects.models import Role
from apps.runner.harnesses import HARNESSES
from apps.runner.protocol import Request
from apps.sessions.events import SessionEnded
from apps.sessions.models import Session, State
from apps.sessions.selectors import sessions_for
from apps.terminal.models import Pen

LEASE = timedelta(seconds=45)
"""A connection renews it. One that has dropped has this long to come back."""


def why_it_has_no_pen(session: Session) -> str:
    if session.state != State.RUNNING:
        return "The session has ended." if session.ended_at else "The session has yet to start."
    if not hasattr(session, "recording"):
        return "It began before an upgrade, and has no live terminal."
    if not session.harness:
        return "Nobody can type in a test."
    if not (session.interactive or HARNESSES[session.harness].can_be_paused):
        return f"The {session.harness} harness cannot be paused."
    return ""


def requests_open_in(session: Session) -> list[Request]:
    if session.interactive:
        return ["finish"]
    return ["tui"] if session.harness and HARNESSES[session.harness].has_a_terminal else []


def _locked_for(actor: Person, session_id: UUID, to: str) -> Session:
    mine = sessions_for(actor).select_for_update(no_key=True, of=["self"])
    if (session := mine.filter(id=session_id).first()) is None:
        raise NotFound("session")
    require_role(actor, session.project_id, Role.MEMBER, to)
    return session


@unit_of_work
def take_pen(*, actor: Person, session_id: UUID, resuming: int | None = None) -> int:
    """Returns the new generation. With `resuming`, only if the pen is still at that one."""
    session = _locked_for(actor, session_id, "take the pen")
    if objection := why_it_has_no_pen(session):
        raise Refusal("no_pen", objection)
    pen, _ = Pen.objects.select_for_update().get_or_create(session=session)
    if resuming is not None and (pen.generation, pen.holder) != (resuming, actor.membership):
        raise Refusal("pen_moved", "The pen has moved on while you were away. Take it again.")
    previous, pen.holder, pen.lapses_at = pen.holder_id, actor.membership, timezone.now() + LEASE
    _change(pen, actor, "pen.taken", from_member=previous)
    return pen.generation


@unit_of_work
def release_pen(*, actor: Actor, session_id: UUID, generation: int, why: str) -> None:
    """It does nothing if the pen has moved on."""
    held = Pen.objects.select_for_update().exclude(holder=None)
    if pen := held.filter(session=session_id, generation=generation).first():
        pen.holder = pen.lapses_at = None
        _change(pen, actor, "pen.released", why=why)


def _change(pen: Pen, actor: Actor, entry_type: str, **data: object) -> None:
    pen.generation += 1
    pen.save()
    audit.append(actor, entry_type, session=pen.session_id, generation=pen.generation, **data)
    wake(pen.session_id)


def renew_pen(session_id: UUID, generation: int) -> None:
    pen = Pen.objects.filter(session=session_id, generation=generation)
    pen.update(lapses_at=timezone.now() + LEASE)


@unit_of_work
def note_request(*, actor: Person, session_id: UUID, generation: int, request: Request) -> None:
    """The holder opens the harness's own terminal, or ends an interactive session."""
    session = _locked_for(actor, session_id, "use the pen")
    if not Pen.objects.filter(session=session, generation=generation).exclude(holder=None):
        raise Refusal("pen_moved", "Take the pen first.")
    if request not in requests_open_in(session):
        raise Refusal("no_terminal", "This session cannot do that. Send it a message.")
    audit.append(actor, "pen.asked", session=session.id, generation=generation, request=request)


def generation_held(session_id: UUID) -> int | None:
    """None if nobody holds the pen. One that has not been renewed lapses here."""
    if (pen := Pen.objects.filter(session=session_id).exclude(holder=None).first()) is None:
        return None
    if pen.lapses_at and pen.lapses_at > timezone.now():
        return pen.generation
    release_pen(actor=SYSTEM, session_id=session_id, generation=pen.generation, why="lapsed")
    return None


@events.on(SessionEnded)
def _release_at_the_end(event: SessionEnded) -> None:
    of_the_ended = Pen.objects.filter(session__origin=event.origin, session__ended_at__isnull=False)
    for pen in of_the_ended.exclude(holder=None):
        release_pen(actor=SYSTEM, session_id=pen.session_id, generation=pen.generation, why="ended")
