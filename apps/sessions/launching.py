"""Starting queued sessions, as far as the pools have room."""

import logging
from datetime import timedelta
from functools import cache
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from apps.audit import secret_use
from apps.audit import services as audit
from apps.core import crypto, events
from apps.core.actors import SYSTEM
from apps.core.errors import Problem
from apps.core.locks import lock
from apps.core.queries import one_or_none
from apps.core.tenancy import across_orgs, tenant
from apps.core.unit import unit_of_work
from apps.core.wakeups import wake
from apps.pools.areas import open_work_area
from apps.pools.contract import providers
from apps.pools.machines import is_still_as_read
from apps.pools.selectors import isolation_of
from apps.pools.services import check_pool
from apps.profiles.caps import allowances_of, why_spent
from apps.profiles.metering import Spender
from apps.profiles.pauses import pause_on
from apps.routing.placement import NoPool, Placement, placement_for
from apps.runner.protocol import AGENT_TOKEN_PREFIX, RUNNER_TOKEN_PREFIX, Job
from apps.sessions.capacity import Seat, seats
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
    fill_pools(event.pool_id)


def fill_pools(*first: UUID) -> None:
    """Each pool is filled under its own lock, so that a slow engine holds up no other."""
    pending, filled = set(first), set[UUID]()
    while pending:
        filled.add(pool_id := pending.pop())
        with lock(pool_lock(pool_id)):
            with across_orgs("share the pools' capacity"):
                planned = seats()
            here = [seat for seat in planned if seat.pool.id == pool_id]
            if here and check_pool(here[0].pool):  # They may have room elsewhere.
                with across_orgs("share the pools' capacity"):
                    planned, here = seats(), []
            for seat in here:
                with tenant(seat.session.org_id):
                    if not _launch(seat):
                        break
        pending |= {seat.pool.id for seat in planned} - filled


def reconsider_queued() -> None:
    """Pools, preferences and policies may have changed since a session joined the queue."""
    since = timezone.now() - timedelta(seconds=settings.RENSEI_RECONCILE_SECONDS)
    queued = Session.objects.filter(ended_at=None, state=State.QUEUED, placement__isnull=False)
    with across_orgs("look at the queue"):
        waiting = queued.filter(created_at__lt=since)
        sessions = list(waiting.only("org", "project", "placement", "sandboxed"))
    place = cache(placement_for)
    for session in sessions:
        before = Placement.model_validate(session.placement)
        with tenant(session.org_id):
            try:
                now = place(session.project_id, before.needs, sandboxed=session.sandboxed)
            except NoPool as refusal:
                stop_session(session.id, stop_as=State.BLOCKED, reason=refusal.message)
                continue
            if now != before:
                changes = {"placement": now.model_dump(mode="json"), "pool": now.open[0].id}
                queued.filter(id=session.id).update(**changes)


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


def _launch(seat: Seat) -> bool:
    """False if the pool turns out to be away, so that no more sessions are lost to it."""
    _stop_if_it_has_no_calls_left(seat.session.id)
    if (leased := _lease(seat)) is None:
        return True
    session, job = leased
    assert session.work_area is not None
    try:
        providers[seat.pool.provider].start(session.work_area, job)
    except (OSError, Problem) as error:
        logger.warning("Session %s could not start: %s", session.id, error)
        end_session(session.id, State.CRASHED, reason=f"The runner could not start: {error}")
        return not check_pool(seat.pool)
    return True


@unit_of_work
def _lease(seat: Seat) -> tuple[Session, Job] | None:
    if hold_the_switch() or (seat.machine and not is_still_as_read(seat.machine)):
        return None
    queued = Session.objects.filter(id=seat.session.id, state=State.QUEUED)
    if (session := one_or_none(queued.select_for_update(no_key=True))) is None:
        return None
    runner_token, session.runner_token_hash = crypto.mint_token(RUNNER_TOKEN_PREFIX)
    agent_token, session.agent_token_hash = crypto.mint_token(AGENT_TOKEN_PREFIX)
    session.state = State.RUNNING
    session.started_at = session.lease_counted_at = timezone.now()
    session.lease_seconds_left = settings.RENSEI_LEASE_SECONDS
    session.lease_seconds_left += providers[seat.pool.provider].seconds_to_start
    _settle(session, seat)
    session.save()
    wake(session.id)
    job = job_for(session, runner_token, agent_token)
    for secret, purpose in secrets_used_by(session, job):
        secret_use.note(session, secret, purpose=purpose)
    return session, job


def _settle(session: Session, seat: Seat) -> None:
    session.pool, session.machine = seat.pool, seat.machine
    session.sandboxed = bool(isolation := isolation_of(seat.pool))
    session.work_area = open_work_area(seat.pool, seat.machine)
    if seat.session.placement is None:  # It was queued by a release that had one pool.
        return
    placement = Placement.model_validate(seat.session.placement)
    placement = placement.settled(seat.pool, str(seat.machine or ""), seat.passed_over)
    session.placement = placement.model_dump(mode="json")
    audit.append(
        SYSTEM,
        "session.placed",
        session=session.id,
        routing=session.routing_id,
        pool=seat.pool.name,
        machine=session.machine_id,
        isolation=isolation.label,
        excluded={each.pool: each.excluded for each in placement.options if each.excluded},
    )
