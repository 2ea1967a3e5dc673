"""Which queued sessions there is room for, and where.

A free place goes to the org that has the fewest sessions in the pools that orgs share. A session
that waits for other agents lends its place, or a pool full of parents would wait for ever. A child
may borrow one. A ticket may only if its org has nothing in that pool, or another org's children
could keep it out for ever.
"""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from apps.core import events
from apps.core.tenancy import across_orgs
from apps.core.unit import unit
from apps.policy.selectors import halts_in_force
from apps.pools.contract import providers
from apps.pools.models import Machine, Pool
from apps.pools.selectors import obstacle_in
from apps.routing.placement import Needs, PassedOver, Placement
from apps.runner.harnesses import DRIVEN
from apps.sessions.events import SessionQueued
from apps.sessions.models import Session, State

_Space = UUID | tuple[UUID, UUID] | None
"""A pool, a machine, an org's part of a pool, or its part of all the system's pools."""


@dataclass(frozen=True)
class Seat:
    session: Session
    pool: Pool
    machine: Machine | None
    passed_over: dict[UUID, PassedOver]


def seats() -> list[Seat]:
    """For every queued session that can start now. Call it across orgs."""
    live = Session.objects.filter(ended_at=None)
    waiting = live.filter(state=State.QUEUED).exclude(org__in=halts_in_force().values("org"))
    queued = waiting.only("org", "pool", "parent", "depth", "placement", "created_at")
    if not (in_order := list(queued.order_by("created_at"))):
        return []
    room = _Room(live, in_order)
    return [seat for session in _fairly(in_order, room) if (seat := room.seat(session))]


def _fairly(queued: list[Session], room: "_Room") -> Iterator[Session]:
    """The least served org's, each time anew: those that a session waits for, then the oldest."""
    lines: dict[UUID, deque[Session]] = defaultdict(deque)
    for session in sorted(queued, key=lambda each: each.parent_id is None):
        lines[session.org_id].append(session)

    def turn_of(org: UUID) -> tuple[int, bool, datetime, UUID]:
        first = lines[org][0]
        return room.taken[org], first.parent_id is None, first.created_at, org

    turns = sorted(map(turn_of, lines))
    while turns:
        *_, org = heapq.heappop(turns)
        yield lines[org].popleft()
        if lines[org]:
            heapq.heappush(turns, turn_of(org))


class _Room:
    def __init__(self, live: QuerySet[Session], queued: list[Session]) -> None:
        rows = list(Pool.objects.all())
        self._pools = {pool.id: pool for pool in rows if not pool.is_share}
        self._shares = {(pool.name, pool.org_id): pool.capacity for pool in rows if pool.is_share}
        self._is_away: dict[UUID, bool] = {}
        self._machines: dict[UUID, list[Machine]] = {}
        self.taken, self._lent = Counter[_Space](), Counter[_Space]()
        columns = ("id", "org", "pool", "machine", "parent", "waits_until")
        running = list(live.filter(state=State.RUNNING).values_list(*columns, named=True))
        parents = {each.parent for each in running} | {each.parent_id for each in queued}
        now = timezone.now()
        for each in running:
            spaces = self._spaces(each.org, each.pool, each.machine)
            self.taken.update(spaces)
            if each.id in parents or (each.waits_until or now) > now:
                self._lent.update(spaces)

    def _spaces(self, org: UUID, pool: UUID, machine: UUID | None) -> list[_Space]:
        """What an org runs in its own pools takes nothing from the others."""
        is_shared = pool in self._pools and self._pools[pool].org_id is None
        return [pool, (pool, org), machine, org if is_shared else None]

    def seat(self, session: Session) -> Seat | None:
        placement = Placement.model_validate(session.placement) if session.placement else None
        wanted = [option.id for option in placement.open] if placement else [session.pool_id]
        passed_over: dict[UUID, PassedOver] = {}
        for pool in filter(None, map(self._pools.get, wanted)):
            machine, reason = None, self._why_not(pool, session)
            if not reason and providers[pool.provider].has_machines:
                machine = self._machine_in(pool, session, placement.needs if placement else Needs())
                reason = None if machine else PassedOver.NO_MACHINE
            if reason:
                passed_over[pool.id] = reason
                continue
            machine_id = machine.id if machine else None
            self.taken.update(self._spaces(session.org_id, pool.id, machine_id))
            return Seat(session, pool, machine, passed_over)
        return None

    def _has_room(self, space: _Space, capacity: int, pool: Pool, session: Session) -> bool:
        may_borrow = session.depth or not self.taken[pool.id, session.org_id]
        return self.taken[space] < capacity + (self._lent[space] if may_borrow else 0)

    def _why_not(self, pool: Pool, session: Session) -> PassedOver | None:
        if not self._has_room(pool.id, pool.capacity, pool, session):
            return PassedOver.FULL
        own_share = None if pool.org_id else self._shares.get((pool.name, session.org_id))
        its_part = pool.id, session.org_id
        for share in (own_share, pool.capacity_per_org):
            if share is not None and not self._has_room(its_part, share, pool, session):
                return PassedOver.SHARE_USED
        if pool.id not in self._is_away:
            self._is_away[pool.id] = bool(obstacle_in(pool))
        return PassedOver.UNAVAILABLE if self._is_away[pool.id] else None

    def _machine_in(self, pool: Pool, session: Session, needs: Needs) -> Machine | None:
        """The emptiest. One that drains still takes those who join a tree that is on it."""
        if pool.id not in self._machines:
            self._machines[pool.id] = list(pool.machines.filter(revoked_at=None))
        states = ("ready", "draining") if needs.machine else ("ready",)
        able = [
            machine
            for machine in self._machines[pool.id]
            if machine.state in states
            and needs.machine in (None, machine.id)
            and (needs.harness not in DRIVEN or needs.harness in machine.harnesses)
            and self._has_room(machine.id, machine.capacity, pool, session)
        ]
        return max(able, key=lambda each: each.capacity - self.taken[each.id], default=None)


def lend_place(session: Session, *, seconds: float) -> None:
    _live(session.id).update(waits_until=timezone.now() + timedelta(seconds=seconds))
    with across_orgs("share a pool's capacity"):
        is_wanted = Session.objects.filter(ended_at=None, state=State.QUEUED, depth__gt=0).exists()
    if is_wanted:
        with unit():
            events.publish(SessionQueued(session.pool_id))


def take_place_back(session: Session) -> None:
    """Whoever borrowed it goes on, so for a while the pool holds more than its capacity."""
    _live(session.id).update(waits_until=None)


def _live(session_id: UUID) -> QuerySet[Session]:
    return Session.objects.filter(id=session_id, ended_at=None)
