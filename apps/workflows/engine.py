"""Walk a run through its graph. All state is in PostgreSQL, so any worker can go on from it."""

import logging
from collections.abc import Collection
from uuid import UUID

from django.db import InterfaceError, OperationalError
from django.db.models import F

from apps.core import events
from apps.core.errors import Problem, Unavailable
from apps.core.locks import lock
from apps.core.text import one_line
from apps.core.unit import unit_of_work
from apps.core.watching import concerning
from apps.sessions.events import SessionEnded
from apps.sessions.services import redact
from apps.workflows import ending, governor, holds, moves
from apps.workflows.events import RunCanAdvance
from apps.workflows.language.actions import RepoAction
from apps.workflows.language.signatures import BLOCKED
from apps.workflows.language.steps import UNKNOWN
from apps.workflows.models import Gate, Run, Status, Step
from apps.workflows.position import Position, run_lock
from apps.workflows.verbs.plugin import call_plugin
from apps.workflows.visit import (
    Asleep,
    Handler,
    Result,
    RunCancelled,
    RunFailure,
    Visit,
    Waiting,
    handlers,
)

MAX_ERRORS_PER_STEP = 3
MAX_STEPS_PER_RUN = 10_000
OUR_DOWNTIME = (OperationalError, InterfaceError, InterruptedError)

logger = logging.getLogger(__name__)


@events.on(RunCanAdvance)
def _advance_on_news(event: RunCanAdvance) -> None:
    advance(event.run_id)


@events.on(SessionEnded)
def _advance_after_session(event: SessionEnded) -> None:
    if run_id := Step.objects.filter(id=event.origin).values_list("run_id", flat=True).first():
        advance(run_id)


def advance(run_id: UUID, *, wait: bool = True) -> None:
    """Take every step that can be taken now."""
    with lock(run_lock(run_id), wait=wait) as held, concerning(run_id=run_id):
        if held:
            _walk(run_id)


def _walk(run_id: UUID) -> None:
    stalled: set[UUID] = set()
    position = Position.load(run_id)
    while position and (step := _next_step(position, stalled)):
        visit = Visit(position, step, position.run.revision.graph.nodes[step.node])
        if (result := _take(visit)) is None:
            if not (step.ended_at or step.is_asleep):
                stalled.add(step.id)
                if not _next_step(position, stalled):
                    return
        elif moves.hop(visit, result):
            continue
        else:
            moves.end_step(visit, result)
        position = Position.load(run_id)  # A handler may have left anything in memory.
    if position and not stalled:
        governor.step_aside(position.run)


def _next_step(position: Position, stalled: Collection[UUID]) -> Step | None:
    if position.run.status == Status.PAUSED:
        return None
    return next((s for s in position.open if not (s.is_asleep or s.id in stalled)), None)


def _take(visit: Visit) -> Result | None:
    """None if the step stays open, or if the whole run has ended."""
    try:
        return _handle(visit)
    except RunFailure as failure:
        _fail(visit, str(failure))
    except RunCancelled as why:
        ending.cancel(visit.run, str(why))
    except (Waiting, Unavailable) as why:
        _wait(visit, why)
    except OUR_DOWNTIME:
        raise
    except Exception as error:
        return _blocked_by(error, visit)
    return None


def _handle(visit: Visit) -> Result | None:
    run, node = visit.run, visit.node
    if visit.step.number > MAX_STEPS_PER_RUN:
        raise RunFailure(f"A run takes at most {MAX_STEPS_PER_RUN:,} steps. Split the workflow.")
    if node.kind == UNKNOWN:
        raise Problem("unknown_verb", f"{node.name}'s plugin is gone. Install it, then retry.")
    holds.require_no_halt(node)
    if isinstance(node.config, RepoAction) and not run.base_sha:
        run.base_sha = visit.base_tip()
        run.save(update_fields=["base_sha"])
    config = node.config_in(visit.scope(node.templates)) if node.templates else node.config
    handler: Handler = call_plugin if node.signature.run else handlers[node.kind]
    return handler(visit, config)


def _wait(visit: Visit, why: Exception) -> None:
    run, step = visit.run, visit.step
    if (reason := one_line(str(why), 1000)) and reason != run.reason:
        Run.objects.filter(id=run.id, status=Status.RUNNING).update(reason=redact(reason))
    step.sleeps_until = why.until if isinstance(why, Asleep) else None
    if step.sleeps_until:
        step.save(update_fields=["sleeps_until"])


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
def _fail(visit: Visit, reason: str) -> None:
    run, step = visit.run, visit.step
    ending.close_step(step, Result("failed", reason))
    ending.interrupt(run, run.steps.filter(ended_at=None), Gate.Decision.CANCELLED, step.reason)
    ending.end_run(run, Status.FAILED, step.reason)
