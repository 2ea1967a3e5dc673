"""Which queued sessions a pool has room for.

A session that waits for other agents lends its place, or a pool full of parents would wait for
ever. Only a child may borrow one, so waiting lets no further ticket in.
"""

from collections import Counter
from datetime import timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from apps.core import events
from apps.core.tenancy import across_orgs
from apps.core.unit import unit
from apps.policy.selectors import halts_in_force
from apps.pools.models import Pool
from apps.sessions.events import SessionQueued
from apps.sessions.models import Session, State


def next_to_start(pool: Pool) -> list[Session]:
    """The oldest first, but before them, those for which a session in the pool is waiting."""
    now = timezone.now()
    of_the_pool = Session.objects.filter(pool=pool, ended_at=None).order_by("created_at")
    of_the_pool = of_the_pool.exclude(state=State.QUEUED, org__in=halts_in_force().values("org"))
    live = list(of_the_pool.only("org", "state", "parent", "depth", "waits_until"))
    parents = {session.parent_id for session in live}
    running = [session for session in live if session.state == State.RUNNING]
    lending = [each for each in running if each.id in parents or (each.waits_until or now) > now]
    shares = dict(Pool.objects.filter(name=pool.name).values_list("org", "capacity"))
    taken, lent = Counter(s.org_id for s in running), Counter(s.org_id for s in lending)
    queued = [session for session in live if session.state == State.QUEUED]
    starting: list[Session] = []
    for session in sorted(queued, key=lambda each: each.parent_id is None):
        org, borrowable = session.org_id, lent if session.depth else Counter()
        within_share = org not in shares or taken[org] < shares[org] + borrowable[org]
        if within_share and taken.total() < pool.capacity + borrowable.total():
            starting.append(session)
            taken[org] += 1
    return starting


def lend_place(session: Session, *, seconds: float) -> None:
    _live(session.id).update(waits_until=timezone.now() + timedelta(seconds=seconds))
    with across_orgs("share a pool's capacity"):
        queued = Session.objects.filter(pool_id=session.pool_id, ended_at=None, state=State.QUEUED)
        is_wanted = queued.filter(depth__gt=0).exists()
    if is_wanted:
        with unit():
            events.publish(SessionQueued(session.pool_id))


def take_place_back(session: Session) -> None:
    """Whoever borrowed it goes on, so for a while the pool holds more than its capacity."""
    _live(session.id).update(waits_until=None)


def _live(session_id: UUID) -> QuerySet[Session]:
    return Session.objects.filter(id=session_id, ended_at=None)
