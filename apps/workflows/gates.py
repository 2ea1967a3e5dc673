"""Closing a gate, and keeping a run's status true to the gates that are open."""

from django.db.models import QuerySet
from django.utils import timezone

from apps.audit import services as audit
from apps.core import events
from apps.core.actors import SYSTEM
from apps.core.errors import Invalid
from apps.core.text import digest
from apps.orgs.access import Person
from apps.projects.models import Role
from apps.sessions.services import redact
from apps.workflows.events import RunCanAdvance, RunChanged
from apps.workflows.models import Gate, Run, Status

MAX_NOTE_CHARACTERS = 20_000
_MOST_PRESSING = ("escalation", "signoff", "approval")


def open_gates(run: Run) -> QuerySet[Gate]:
    gates = Gate.objects.filter(step__run=run, step__ended_at=None, decided_at=None)
    return gates.select_related("step").order_by("step__number")


def role_that_signed(run: Run) -> Role:
    """It takes the same to withdraw a sign-off as to give it."""
    signoffs = Gate.objects.filter(step__run=run, step__kind="signoff")
    return Role(signoffs.latest("step__number").role)


def fit_note(note: str) -> str:
    if len(note) > MAX_NOTE_CHARACTERS:
        raise Invalid("too_long", f"Keep it within {MAX_NOTE_CHARACTERS:,} characters.")
    return redact(note.strip())


def close_gate(
    run: Run, gate: Gate, decision: Gate.Decision, *, by: Person | None, note: str = ""
) -> None:
    gate.decision, gate.note = decision, fit_note(note)
    gate.decided_by, gate.decided_at = by.membership if by else None, timezone.now()
    gate.save()
    audit.append(
        by or SYSTEM,
        f"gate.{decision}",
        run=run.id,
        gate=gate.id,
        head_sha=gate.head_sha,
        note=digest(gate.note),
        api_key=by.api_key_id if by else None,
    )


def settle(run: Run) -> None:
    """A run needs a person for as long as any of its branches does."""
    if run.status != Status.PAUSED:
        gate = min(open_gates(run), key=lambda g: _MOST_PRESSING.index(g.step.kind), default=None)
        kind = gate.step.kind if gate else ""
        run.awaits_approvers = kind == "approval"
        if gate:
            run.status = Status.ESCALATED if kind == "escalation" else Status.WAITING
            run.reason = gate.standing
        elif run.awaits_forge:
            run.status = Status.WAITING
        else:
            run.status, run.reason = Status.RUNNING, ""
    run.save()
    events.publish(RunChanged(run.id))


def send_on(run: Run) -> Run:
    """Have the engine look again at every step that waits."""
    run.awaits_forge = False
    run.steps.filter(ended_at=None).update(sleeps_until=None)
    settle(run)
    events.publish(RunCanAdvance(run.id))
    return run
