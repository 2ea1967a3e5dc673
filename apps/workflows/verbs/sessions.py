"""What the verbs that start sessions share."""

from apps.core.errors import Problem
from apps.pools.selectors import pools_granted_by
from apps.runner.protocol import Checkout
from apps.sessions.dispatch import Place
from apps.sessions.models import CUT_SHORT, Session, State
from apps.workflows.language.signatures import BLOCKED
from apps.workflows.visit import Visit

MAX_CRASHES = 3
_FELL_SHORT = (State.FAILED, State.TIMED_OUT, State.SETUP_FAILED)


def place_for(
    visit: Visit, *, commit: str, timeout_seconds: int, setup_must_pass: bool, merge: str = ""
) -> Place:
    run = visit.run
    checkout = Checkout(
        mirror=str(visit.mirror.path),
        appears_at=run.repository.sandbox_path,
        branch=run.branch,
        commit=commit,
        base=run.base_sha,
        merge=merge,
    )
    return Place(
        origin=visit.step.id,
        repository=run.repository,
        pools=pools_granted_by(run.pool),
        budget=run.budget,
        checkout=checkout,
        toolchain=run.toolchain,
        provisions=run.provisions,
        setup_command=run.setup_command,
        setup_must_pass=setup_must_pass,
        timeout_seconds=timeout_seconds,
    )


def outcome_of_check(session: Session) -> str:
    """One that someone stopped says nothing about the work."""
    if session.state == State.PASSED:
        return "passed"
    return "failed" if session.state in _FELL_SHORT else BLOCKED


def needs_a_session(sessions: list[Session]) -> bool:
    """A crash or a halt says nothing about the work, so the step starts another session."""
    if not sessions:
        return True
    if sessions[-1].state not in CUT_SHORT:
        return False
    if (crashes := sum(session.state == State.CRASHED for session in sessions)) > MAX_CRASHES:
        said = sessions[-1].reason
        raise Problem("crashing", f"{crashes} sessions crashed. {said} Run `rensei doctor`.")
    return True
