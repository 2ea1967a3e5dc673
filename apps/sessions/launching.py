"""Starting queued sessions, as far as their pool has room."""

import logging
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from apps.audit import secret_use
from apps.core import crypto, events
from apps.core.locks import lock
from apps.core.tenancy import across_orgs, tenant
from apps.core.unit import unit_of_work
from apps.core.wakeups import wake
from apps.pools.contract import providers
from apps.pools.models import Pool
from apps.pools.services import open_work_area
from apps.profiles.caps import allowances_of, why_spent
from apps.profiles.metering import Spender
from apps.profiles.pauses import pause_on
from apps.runner.protocol import AGENT_TOKEN_PREFIX, RUNNER_TOKEN_PREFIX, Job
from apps.sessions.capacity import next_to_start
from apps.sessions.ending import end_session, stop_session
from apps.sessions.events import SessionEnded, SessionQueued
from apps.sessions.halting import hold_the_switch
from apps.sessions.jobs import job_for, secrets_used_by
from apps.sessions.models import Session, State

logger = logging.getLogger(__name__)


def pool_lock(pool_id: UUID) -> str:
    """Held while sessions start, so that one is never seen as running before its runner is."""
    return f"pool:{pool_id}"


@events.on(SessionQueued, SessionEnded)
def _fill_on_news(event: SessionQueued | SessionEnded) -> None:
    fill_pool(event.pool_id)


def fill_pool(pool_id: UUID) -> None:
    with lock(pool_lock(pool_id)):
        with across_orgs("share a pool's capacity"):
            pool = Pool.objects.get(id=pool_id)
            waiting = next_to_start(pool)
        for session in waiting:
            with tenant(session.org_id):
                _launch(session.id, pool)


def spender_of(session: Session) -> Spender | None:
    """None for a session with no model."""
    access = session.model_access
    return Spender(session.id, session.project_id, session.budget, access) if access else None


def _stop_if_it_has_no_calls_left(session_id: UUID) -> None:
    """While it was queued, a cap may have been reached or its credential paused."""
    if (spender := spender_of(Session.objects.get(id=session_id))) is None:
        return
    if reason := why_spent(spender, allowances_of(spender.project_id)):
        stop_session(session_id, stop_as=State.OUT_OF_BUDGET, reason=reason)
    elif pause := pause_on(spender.access):
        stop_session(session_id, stop_as=State.RATE_LIMITED, reason=str(pause))


def _launch(session_id: UUID, pool: Pool) -> None:
    _stop_if_it_has_no_calls_left(session_id)
    if (leased := _lease(session_id, pool)) is None:
        return
    session, job = leased
    assert session.work_area is not None
    try:
        providers[pool.provider].start(session.work_area, job)
    except OSError as error:
        logger.exception("Session %s could not start", session.id)
        end_session(session.id, State.CRASHED, reason=f"The runner could not start: {error}")


@unit_of_work
def _lease(session_id: UUID, pool: Pool) -> tuple[Session, Job] | None:
    if hold_the_switch():
        return None
    session = (
        Session.objects.select_for_update(no_key=True)
        .filter(id=session_id, state=State.QUEUED)
        .first()
    )
    if session is None:
        return None
    runner_token, session.runner_token_hash = crypto.mint_token(RUNNER_TOKEN_PREFIX)
    agent_token, session.agent_token_hash = crypto.mint_token(AGENT_TOKEN_PREFIX)
    session.state = State.RUNNING
    session.started_at = session.lease_counted_at = timezone.now()
    session.lease_seconds_left = settings.RENSEI_LEASE_SECONDS
    session.work_area = open_work_area(pool)
    session.save()
    wake(session.id)
    job = job_for(session, runner_token, agent_token)
    for secret, purpose in secrets_used_by(session, job):
        secret_use.note(session, secret, purpose=purpose)
    return session, job
