"""Closing a gate, with or without a person's answer."""

from django.utils import timezone

from apps.audit import services as audit
from apps.core import events
from apps.core.actors import SYSTEM
from apps.core.errors import Invalid
from apps.core.text import digest
from apps.orgs.access import Person
from apps.sessions.services import redact
from apps.workflows.events import RunCanAdvance, RunChanged
from apps.workflows.models import Gate, Run, Status

MAX_NOTE_CHARACTERS = 20_000


def close_gate(
    run: Run, gate: Gate, decision: Gate.Decision, *, by: Person | None, note: str = ""
) -> None:
    if len(note) > MAX_NOTE_CHARACTERS:
        raise Invalid("too_long", f"Keep it within {MAX_NOTE_CHARACTERS:,} characters.")
    gate.decision, gate.note = decision, redact(note.strip())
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


def send_on(run: Run) -> Run:
    """Hand a run that was waiting back to the engine."""
    run.status, run.reason, run.awaits_forge = Status.RUNNING, "", False
    run.save()
    events.publish(RunCanAdvance(run.id))
    events.publish(RunChanged(run.id))
    return run
