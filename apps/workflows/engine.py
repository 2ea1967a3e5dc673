"""Walk a run through its graph. All state is in PostgreSQL, so any worker can go on from it."""

import logging
from uuid import UUID

from django.db import InterfaceError, OperationalError
from django.db.models import F
from django.utils import timezone

from apps.audit import services as audit
from apps.core import events
from apps.core.actors import SYSTEM, Actor
from apps.core.errors import Problem, Unavailable
from apps.core.locks import lock
from apps.core.text import one_line
from apps.core.unit import unit_of_work
from apps.orgs.access import Person
from apps.sessions.ending import stop_session
from apps.sessions.events import SessionEnded
from apps.sessions.models import State
from apps.sessions.selectors import sessions_from
from apps.sessions.services import redact
from apps.swarm.ending import retire
from apps.workflows import governor, merge_queue
from apps.workflows.events import RunCanAdvance, RunChanged
from apps.workflows.gates import close_gate
from apps.workflows.language.compiler import Node
from apps.workflows.language.signatures import BLOCKED
from apps.workflows.models import Gate, Run, Status, Step
from apps.workflows.visit import Result, RunCancelled, RunFailure, Visit, Waiting, handlers

MAX_ERRORS_PER_STEP = 3
_ALWAYS_READ = ("project", "revision", "repository", "pull_request")
OUR_DOWNTIME = (OperationalError, InterfaceError, InterruptedError)

logger = logging.getLogger(__name__)


def run_lock(run_id: UUID) -> str:
    return f"run:{run_id}"


@events.on(RunCanAdvance)
def _advance_on_news(event: RunCanAdvance) -> None:
    advance(event.run_id)


@events.on(SessionEnded)
def _advance_after_session(event: SessionEnded) -> None:
    if run_id := Step.objects.filter(id=event.origin).values_list("run_id", flat=True).first():
        advance(run_id)


def advance(run_id: UUID, *, wait: bool = True) -> None:
    """Take every step that can be taken now."""
    with lock(run_lock(run_id), wait=wait) as held:
        while held and (visit := _open_visit(run_id)) and _take(visit):
            pass


def _open_visit(run_id: UUID) -> Visit | None:
    running = Run.objects.filter(id=run_id, status=Status.RUNNING)
    if (run := running.select_related(*_ALWAYS_READ).first()) is None:
        return None
    step = run.steps.get(ended_at=None)
    return Visit(run, step, run.revision.graph.nodes[step.node])


def _take(visit: Visit) -> bool:
    """Returns whether the step ended."""
    try:
        if visit.node.type == "action":
            _pin_base(visit)
        result = handlers[visit.node.kind](visit, visit.node.config)
    except RunFailure as failure:
        _fail(visit, str(failure))
        return True
    except RunCancelled as why:
        cancel(visit.run, str(why))
        return True
    except (Waiting, Unavailable) as why:
        if (reason := one_line(str(why), 1000)) != visit.run.reason:
            Run.objects.filter(id=visit.run.id).update(reason=reason)
        return False
    except OUR_DOWNTIME:
        raise
    except Exception as error:
        result = _blocked_by(error, visit)
    if result:
        _end_step(visit, result)
    return result is not None


def _pin_base(visit: Visit) -> None:
    run = visit.run
    if not run.base_sha:
        run.base_sha = visit.base_tip()
        run.save(update_fields=["base_sha"])


def _blocked_by(error: Exception, visit: Visit) -> Result | None:
    """A known problem blocks the step at once. Anything else is tried a few times first."""
    visit.run.refresh_from_db()
    visit.entries.clear()
    if isinstance(error, Problem):
        return Result(BLOCKED, error.message)
    logger.exception("Step %s of run %s raised", visit.step, visit.run.id)
    Step.objects.filter(id=visit.step.id).update(errors=F("errors") + 1)
    if visit.step.errors + 1 < MAX_ERRORS_PER_STEP:
        return None
    return Result(BLOCKED, f"{visit.node.id} keeps raising {error!r}. See logs/worker.log.")


@unit_of_work
def _end_step(visit: Visit, result: Result) -> None:
    run, node = visit.run, visit.node
    close_step(visit.step, result)
    for entry_type, data in visit.entries:
        audit.append(SYSTEM, entry_type, run=run.id, **data)
    if run.pull_request:
        run.pull_request.save()

    target = node.edges.get(result.outcome, result.otherwise)
    if target is None and node.kind == "escalation":
        target = visit.history[-1].node
    if target is not None:
        run.reason = ""
        run.save()
        open_step(run, run.revision.graph.nodes[target], number=visit.step.number + 1)
    elif result.outcome == node.usual_outcome:
        end_run(run, Status.SUCCEEDED)
    else:
        end_run(run, Status.FAILED, visit.step.reason or f"{node.id} ended `{result.outcome}`.")


@unit_of_work
def _fail(visit: Visit, reason: str) -> None:
    close_step(visit.step, Result("failed", reason))
    end_run(visit.run, Status.FAILED, visit.step.reason)


@unit_of_work
def cancel(run: Run, reason: str, *, by: Person | None = None) -> None:
    interrupt(run, Gate.Decision.CANCELLED, reason, by=by)
    end_run(run, Status.CANCELLED, reason, actor=by or SYSTEM)


def interrupt(run: Run, how: Gate.Decision, reason: str, *, by: Person | None = None) -> None:
    """End the open step from outside, with its session and its gate."""
    step = run.steps.get(ended_at=None)
    close_step(step, Result(how))
    for session in sessions_from(step.id).filter(ended_at=None):
        stop_session(session.id, stop_as=State.CANCELLED, reason=reason)
    if gate := Gate.objects.filter(step=step, decided_at=None).first():
        close_gate(run, gate, how, by=by)


def open_step(run: Run, node: Node, *, number: int) -> None:
    Step.objects.create(run=run, number=number, node=node.id, kind=node.kind)


def close_step(step: Step, result: Result) -> None:
    step.outcome, step.output, step.ended_at = result.outcome, result.output, timezone.now()
    step.reason, step.detail = (text and redact(text) for text in (result.reason, result.detail))
    step.save(update_fields=["outcome", "output", "reason", "detail", "ended_at"])
    retire(step.id, outcome=step.outcome, reason=step.reason, result=step.detail)


def end_run(run: Run, status: Status, reason: str = "", *, actor: Actor = SYSTEM) -> None:
    merge_queue.leave(run)
    governor.release(run)
    run.status, run.reason, run.ended_at = status, reason, timezone.now()
    run.awaits_forge = False
    run.save()
    events.publish(RunChanged(run.id))
    audit.append(actor, "run.ended", run=run.id, status=status, merge_sha=run.merge_sha)
