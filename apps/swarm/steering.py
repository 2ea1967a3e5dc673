"""A person's word to an agent that is at work."""

from uuid import UUID

from apps.audit import services as audit
from apps.core.errors import Invalid, NotFound, Refusal
from apps.core.text import digest
from apps.core.unit import unit_of_work
from apps.orgs.access import Person
from apps.projects.access import require_role
from apps.projects.models import Role
from apps.runner.harnesses import HARNESSES
from apps.sessions.selectors import sessions_for
from apps.sessions.services import redact
from apps.swarm import mailbox
from apps.swarm.models import Agent, Message

MAX_CHARACTERS = 10_000
MAX_PER_AGENT = 100


@unit_of_work
def steer_session(*, actor: Person, session_id: UUID, text: str) -> Message:
    """The agent gets the text once the tool that it is running has ended."""
    session = sessions_for(actor).filter(id=session_id).first()
    if session is None:
        raise NotFound("session")
    require_role(actor, session.project_id, Role.MEMBER, "steer a session")
    if not 0 < len(text.strip()) <= MAX_CHARACTERS:
        raise Invalid("invalid", f"Say what to do, in at most {MAX_CHARACTERS:,} characters.")
    mailbox.lock_agents(session.project_id)
    session.refresh_from_db(fields=["ended_at"])
    if session.ended_at or not (session.harness and HARNESSES[session.harness].can_be_steered):
        why = "has ended" if session.ended_at else "runs a command, which cannot be steered"
        raise Refusal("cannot_steer", f"The session {why}. Request changes at the sign-off.")
    agent = Agent.objects.get(id=session.origin)
    if agent.mail.exclude(person=None).count() >= MAX_PER_AGENT:
        raise Refusal("cannot_steer", f"A session takes {MAX_PER_AGENT} messages. Let it finish.")
    message = Message(
        kind=Message.Kind.STEERING, person=actor.membership, text=redact(text.strip())
    )
    audit.append(actor, "session.steered", session=session.id, text=digest(message.text))
    return mailbox.deposit(message, to=agent, actor=actor)
