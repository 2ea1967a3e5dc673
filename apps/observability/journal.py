"""A line in the log as each session, step and run ends. It holds ids and states, and no text."""

import logging

from apps.core.watching import watch
from apps.observability.selectors import run_of
from apps.sessions.facts import SessionClosed
from apps.workflows.facts import RunClosed, StepClosed

logger = logging.getLogger(__name__)


def _note(message: str, **fields: object) -> None:
    logger.info(message, extra={"fields": fields})


@watch(SessionClosed)
def _note_session(closed: SessionClosed) -> None:
    session = closed.session
    _note("Session ended", run_id=run_of(session.id), session_id=session.id, state=session.state)


@watch(StepClosed)
def _note_step(closed: StepClosed) -> None:
    step = closed.step
    _note("Step ended", run_id=step.run_id, step_id=step.id, kind=step.kind, outcome=step.outcome)


@watch(RunClosed)
def _note_run(closed: RunClosed) -> None:
    _note("Run ended", run_id=closed.run.id, status=closed.run.status)
