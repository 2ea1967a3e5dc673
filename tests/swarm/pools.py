from contextlib import contextmanager

from apps.pools.models import Pool
from apps.swarm.models import SpawnKey


def with_a_pool_of(capacity, coordinator):
    """Gives a key a pool that no other test shares. With no capacity, its children stay queued."""
    with coordinator.team.inside():
        fields = {"provider": "bubblewrap", "capacity": capacity}
        pool, _ = Pool.objects.get_or_create(
            org_id=coordinator.team.me["org"], name="local", **fields
        )
        SpawnKey.objects.filter(id=coordinator.record["id"]).update(pool=pool)
    return coordinator


@contextmanager
def default_pool_of(capacity, stack):
    which = "WHERE org_id IS NULL AND name = 'local'"
    [usual] = stack.sql(f"SELECT capacity FROM pools_pool {which}")
    stack.sql(f"UPDATE pools_pool SET capacity = %s {which}", [capacity])
    try:
        yield
    finally:
        stack.sql(f"UPDATE pools_pool SET capacity = %s {which}", usual)
