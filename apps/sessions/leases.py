"""Noticing that a runner is gone or has fallen silent.

A lease is a balance, not a deadline. A heartbeat fills it, and each round of the reconciler takes
off at most one round's time. While we are down or the host sleeps there are no rounds.
"""

from contextlib import suppress
from functools import cache
from uuid import UUID

import httpx
from django.conf import settings
from django.db.models import F
from django.utils import timezone

from apps.core import events
from apps.core.errors import Unavailable
from apps.core.locks import lock
from apps.core.tenancy import across_orgs, tenant
from apps.pools.contract import providers
from apps.pools.events import MachineRevoked
from apps.sessions.ending import end_session
from apps.sessions.launching import fill_pools, pool_lock, reconsider_queued
from apps.sessions.models import Session, State


def reconcile_sessions() -> None:
    with across_orgs("find pools with live sessions"):
        pool_ids = set(Session.objects.filter(ended_at=None).values_list("pool_id", flat=True))
    for pool_id in pool_ids:
        with lock(pool_lock(pool_id)):
            _count_leases(pool_id)
    if pool_ids:
        reconsider_queued()
        fill_pools(pool_ids.pop())


@events.on(MachineRevoked)
def _fence_out(event: MachineRevoked) -> None:
    running = Session.objects.filter(ended_at=None, machine=event.machine_id)
    for session_id in running.values_list("id", flat=True):
        end_session(session_id, State.CRASHED, reason="Its machine was revoked.")


def _runners_can_reach_us() -> bool:
    try:
        with httpx.Client(trust_env=False, verify=settings.RENSEI_URL.startswith("https")) as http:
            return http.get(f"{settings.RENSEI_URL}/healthz", timeout=2).json()["database"] is True
    except (httpx.HTTPError, ValueError, KeyError):
        return False


def _count_leases(pool_id: UUID) -> None:
    with across_orgs("count leases"):
        running = Session.objects.filter(pool_id=pool_id, state=State.RUNNING, ended_at=None)
        sessions = list(running.select_related("pool", "work_area__pool"))
    reachable = cache(_runners_can_reach_us)
    can_ask = True
    for session in sessions:
        assert session.work_area is not None
        provider, is_lost = providers[session.pool.provider], False
        silent = session.lease_seconds_left != settings.RENSEI_LEASE_SECONDS
        try:  # A runner that has just sent a heartbeat is not worth a call to another machine.
            if can_ask and (silent or provider.on_this_host or provider.has_machines):
                is_lost = not provider.is_alive(session.work_area)
        except Unavailable:  # Its lease decides.
            can_ask = False
        with tenant(session.org_id):
            if is_lost:
                end_session(session.id, State.CRASHED, reason="Its runner was lost.")
            elif session.lease_seconds_left <= 0 and reachable():
                end_session(session.id, State.CRASHED, reason="Its runner fell silent.")
                with suppress(Unavailable):  # It is fenced out, and is stopped with its area.
                    provider.stop(session.work_area)
            elif not silent or reachable():
                _charge_one_round(session)


def _charge_one_round(session: Session) -> None:
    now = timezone.now()
    elapsed = (now - (session.lease_counted_at or now)).total_seconds()
    charge = max(0, min(elapsed, settings.RENSEI_RECONCILE_SECONDS))
    Session.objects.filter(id=session.id, ended_at=None).update(
        lease_seconds_left=F("lease_seconds_left") - charge, lease_counted_at=now
    )
