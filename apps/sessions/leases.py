"""Noticing that a runner is gone or has fallen silent.

A lease is a balance, not a deadline. A heartbeat fills it, and each round of the reconciler takes
off at most one round's time. While we are down or the host sleeps there are no rounds.
"""

from functools import cache
from uuid import UUID

import httpx
from django.conf import settings
from django.db.models import F
from django.utils import timezone

from apps.core.locks import lock
from apps.core.tenancy import across_orgs, tenant
from apps.pools.contract import providers
from apps.sessions.ending import end_session
from apps.sessions.launching import fill_pool, pool_lock
from apps.sessions.models import Session, State


def reconcile_sessions() -> None:
    with across_orgs("find pools with live sessions"):
        pool_ids = set(Session.objects.filter(ended_at=None).values_list("pool_id", flat=True))
    for pool_id in pool_ids:
        with lock(pool_lock(pool_id)):
            _count_leases(pool_id)
        fill_pool(pool_id)


def _runners_can_reach_us() -> bool:
    try:
        with httpx.Client(trust_env=False, verify=settings.RENSEI_URL.startswith("https")) as http:
            return http.get(f"{settings.RENSEI_URL}/healthz", timeout=2).json()["database"] is True
    except (httpx.HTTPError, ValueError, KeyError):
        return False


def _count_leases(pool_id: UUID) -> None:
    with across_orgs("count leases"):
        running = Session.objects.filter(pool_id=pool_id, state=State.RUNNING, ended_at=None)
        sessions = list(running.select_related("pool", "work_area"))
    reachable = cache(_runners_can_reach_us)
    for session in sessions:
        assert session.work_area is not None
        provider = providers[session.pool.provider]
        silent = session.lease_seconds_left < settings.RENSEI_LEASE_SECONDS
        with tenant(session.org_id):
            if not provider.is_alive(session.work_area):
                end_session(session.id, State.CRASHED, reason="Its runner was lost.")
            elif session.lease_seconds_left <= 0 and reachable():
                end_session(session.id, State.CRASHED, reason="Its runner fell silent.")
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
