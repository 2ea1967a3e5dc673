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
