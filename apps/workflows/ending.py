"""Ending steps and runs."""

from collections.abc import Iterable

from django.utils import timezone

from apps.audit import services as audit
from apps.core import events
from apps.core.actors import SYSTEM, Actor
from apps.core.unit import unit_of_work
from apps.core.watching import tell
from apps.orgs.access import Person
from apps.sessions.ending import stop_session
from apps.sessions.models import State
from apps.sessions.selectors import sessions_from
from apps.sessions.services import redact
from apps.swarm.ending import retire
from apps.workflows import governor, merge_queue
from apps.workflows.events import RunChanged
from apps.workflows.facts import RunClosed, StepClosed
from apps.workflows.gates import close_gate
from apps.workflows.models import Gate, Run, Slot, Status, Step
from apps.workflows.visit import Result


def close_step(step: Step, result: Result) -> None:
    step.outcome, step.output, step.ended_at = result.outcome, result.output, timezone.now()
    step.reason, step.detail = (text and redact(text) for text in (result.reason, result.detail))
    step.save(update_fields=["outcome", "output", "reason", "detail", "ended_at"])
    tell(StepClosed(step))
    if not result.leaves_its_agent:
        retire(step.id, outcome=step.outcome, reason=step.reason, result=step.detail)


def interrupt(
    run: Run, steps: Iterable[Step], how: Gate.Decision, reason: str, *, by: Person | None = None
) -> None:
    """End open steps from outside, with their sessions and their gates."""
    for step in steps:
        close_step(step, Result(how))
        _stop_sessions([step], reason)
        if gate := Gate.objects.filter(step=step, decided_at=None).first():
            close_gate(run, gate, how, by=by)
        if step.kind == "pr.merge":
            run.awaits_forge = False
    if run.slot == Slot.WANTED:
        governor.release(run)


def _stop_sessions(steps: Iterable[Step], reason: str) -> None:
    for session in sessions_from(*(step.id for step in steps)).filter(ended_at=None):
        stop_session(session.id, stop_as=State.CANCELLED, reason=reason)


@unit_of_work
def cancel(run: Run, reason: str, *, by: Person | None = None) -> None:
    interrupt(run, run.steps.filter(ended_at=None), Gate.Decision.CANCELLED, reason, by=by)
    _stop_sessions(run.steps.filter(kind="agent.dispatch"), reason)
    end_run(run, Status.CANCELLED, reason, actor=by or SYSTEM)


def end_run(run: Run, status: Status, reason: str = "", *, actor: Actor = SYSTEM) -> None:
    merge_queue.leave(run)
    governor.release(run)
    run.status, run.reason, run.ended_at = status, reason, timezone.now()
    run.awaits_forge = run.awaits_approvers = False
    run.save()
    events.publish(RunChanged(run.id))
    tell(RunClosed(run))
    audit.append(actor, "run.ended", run=run.id, status=status, merge_sha=run.merge_sha)
