"""The stop switch. Each running session is told to stop, which also denies its calls at once."""

from django.utils import timezone

from apps.audit import services as audit
from apps.core import events
from apps.core.errors import Refusal
from apps.core.locks import lock_until_commit
from apps.core.tenancy import require_org_id
from apps.core.text import digest, one_line
from apps.core.unit import unit_of_work
from apps.orgs.access import Person, require_org_admin
from apps.policy.models import Halt
from apps.policy.selectors import halts_in_force
from apps.sessions.asks import withdraw
from apps.sessions.ending import stop_session
from apps.sessions.events import HaltLifted, SessionQueued
from apps.sessions.models import Ask, Session, State
from apps.sessions.services import redact


def hold_the_switch() -> Halt | None:
    """The halt in force. The switch stays as it is until this unit commits."""
    lock_until_commit(f"halt:{require_org_id()}")
    return halts_in_force().first()


@unit_of_work
def halt_org(*, actor: Person, reason: str = "") -> Halt:
    """Queued sessions stay queued. One that was already stopping ends as it would have."""
    require_org_admin(actor, "stop all agents")
    if halt := hold_the_switch():
        return halt
    halt = Halt.objects.create(by=actor.user, reason=one_line(redact(reason), 500))
    running = Session.objects.filter(state=State.RUNNING, ended_at=None).order_by("created_at")
    session_ids = list(running.values_list("id", flat=True))
    for session_id in session_ids:
        stop_session(session_id, stop_as=State.HALTED, reason=str(halt))
    withdraw(Ask.objects.all())
    about = {"halt": halt.id, "reason": digest(halt.reason), "sessions": len(session_ids)}
    audit.append(actor, "org.halted", **about)
    return halt


@unit_of_work
def lift_halt(*, actor: Person) -> Halt:
    require_org_admin(actor, "let agents work again")
    if (halt := hold_the_switch()) is None:
        raise Refusal("not_halted", "The org is not stopped, so there is nothing to lift.")
    halt.lifted_at, halt.lifted_by = timezone.now(), actor.user
    halt.save(update_fields=["lifted_at", "lifted_by"])
    audit.append(actor, "org.resumed", halt=halt.id)
    queued = Session.objects.filter(state=State.QUEUED, ended_at=None)
    for pool_id in set(queued.values_list("pool_id", flat=True)):
        events.publish(SessionQueued(pool_id))
    events.publish(HaltLifted(halt.id))
    return halt
