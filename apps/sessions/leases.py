"""Noticing that a runner is gone or has fallen silent.

A lease is a balance, not a deadline. A heartbeat fills it, and each round of the reconciler takes
off at most one round's time. While we are down or the host sleeps there are no rounds.
"""

from contextlib import suppress
from functools import cache
from uuid import UUID

import httpx
from django.conf import settings
from django.db.models import F, FloatField, Value
from django.db.models.functions import Extract, Greatest, Least
from django.utils import timezone

from apps.core.errors import Unavailable
from apps.core.locks import lock
from apps.core.tenancy import across_orgs, tenant
from apps.core.unit import unit
from apps.pools.contract import providers
from apps.pools.machines import fences
from apps.pools.models import Machine, Pool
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


def _fence_out(machine: Machine) -> None:
    running = Session.objects.filter(ended_at=None, machine=machine).order_by("created_at")
    for session_id in running.values_list("id", flat=True):
        end_session(session_id, State.CRASHED, reason="Its machine was revoked.")


fences.register("sessions", _fence_out)


def _runners_can_reach_us() -> bool:
    try:
        with httpx.Client(trust_env=False, verify=settings.RENSEI_URL.startswith("https")) as http:
            return http.get(f"{settings.RENSEI_URL}/healthz", timeout=2).json()["database"] is True
    except (httpx.HTTPError, ValueError, KeyError):
        return False


def _count_leases(pool_id: UUID) -> None:
    with across_orgs("count leases"):
        pool = Pool.objects.get(id=pool_id)
        running = Session.objects.filter(pool=pool, state=State.RUNNING, ended_at=None)
        wanted = ("org", "lease_seconds_left", "work_area")
        sessions = list(running.select_related("work_area").only(*wanted))
    provider, reachable = providers[pool.provider], cache(_runners_can_reach_us)
    is_free_to_ask, can_ask, to_charge = provider.on_this_host or provider.has_machines, True, []
    for session in sessions:
        area = session.work_area
        assert area is not None
        area.pool, is_lost = pool, False
        silent = session.lease_seconds_left != settings.RENSEI_LEASE_SECONDS
        try:  # A runner that has just sent a heartbeat is not worth a call to another machine.
            is_lost = can_ask and (silent or is_free_to_ask) and not provider.is_alive(area)
        except Unavailable:  # Its lease decides.
            can_ask = False
        with tenant(session.org_id):
            if is_lost:
                end_session(session.id, State.CRASHED, reason="Its runner was lost.")
            elif session.lease_seconds_left <= 0 and reachable():
                end_session(session.id, State.CRASHED, reason="Its runner fell silent.")
                with suppress(Unavailable):  # It is fenced out, and is stopped with its area.
                    provider.stop(area)
            elif not silent or reachable():
                to_charge.append(session.id)
    _charge_one_round(to_charge)


def _charge_one_round(session_ids: list[UUID]) -> None:
    """A row that is locked is being written for its runner, which is therefore not silent."""
    now = timezone.now()
    elapsed = Extract(Value(now) - F("lease_counted_at"), "epoch", output_field=FloatField())
    charge = Greatest(0.0, Least(elapsed, settings.RENSEI_RECONCILE_SECONDS))
    live = Session.objects.filter(id__in=session_ids, ended_at=None)
    with across_orgs("count leases"), unit():
        free = live.select_for_update(no_key=True, skip_locked=True).values("id")
        Session.objects.filter(id__in=free).update(
            lease_seconds_left=F("lease_seconds_left") - charge, lease_counted_at=now
        )
