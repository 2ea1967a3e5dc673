from functools import lru_cache
from uuid import UUID

from django.db.models import Func, IntegerField, OuterRef, QuerySet, Subquery

from apps.core.errors import Refusal
from apps.core.tenancy import require_org_id
from apps.orgs.access import Person, require_operator
from apps.pools.contract import Isolation, providers
from apps.pools.models import DEFAULT_POOL, UNSANDBOXED_POOL, Machine, Pool, WorkArea


def pools_for(person: Person) -> QuerySet[Pool]:
    return Pool.objects.all()


def machines_for(person: Person) -> QuerySet[Machine]:
    in_use = WorkArea.objects.filter(machine=OuterRef("id"), removed_at=None, remove_after=None)
    count = in_use.values(count=Func("id", function="count", output_field=IntegerField()))
    machines = Machine.objects.annotate(sessions=Subquery(count))
    return machines if person.is_org_admin else machines.none()


def may_look_into(person: Person, pool: Pool) -> bool:
    """Its options and its troubles name an operator's hosts."""
    return person.is_operator or providers[pool.provider].has_machines


def pools_in_reach() -> list[Pool]:
    """Those of the current org and the system's, the oldest first. Its own hides a namesake."""
    real = Pool.objects.filter(is_share=False)
    pools = list((real.filter(org=None) | real.filter(org=require_org_id())).order_by("created_at"))
    own = {pool.name for pool in pools if pool.org_id}
    return [pool for pool in pools if pool.org_id or pool.name not in own]


def isolation_of(pool: Pool) -> Isolation:
    return providers[pool.provider].isolation(pool)


@lru_cache(maxsize=4096)
def is_told_every_secret(pool_id: UUID) -> bool:
    """If not, what its runners send is masked again here. A pool never changes its provider."""
    return providers[Pool.objects.values_list("provider", flat=True).get(id=pool_id)].on_this_host


def sandboxed_pools() -> frozenset[str]:
    return frozenset(pool.name for pool in pools_in_reach() if isolation_of(pool))


def obstacle_in(pool: Pool) -> str:
    """As far as is known without calling anyone."""
    provider = providers[pool.provider]
    return (provider.obstacle(pool) or "") if provider.on_this_host else pool.obstacle


def usable_pool(person: Person, *, unsandboxed: bool) -> Pool:
    """The pool that a new run names. The default stands for any that has a sandbox."""
    if unsandboxed:
        require_operator(person, "run without a sandbox")
    pool = Pool.objects.get(org=None, name=UNSANDBOXED_POOL if unsandboxed else DEFAULT_POOL)
    if (obstacle := obstacle_in(pool)) and sandboxed_pools() == {DEFAULT_POOL}:
        closed = "The local pool is closed. Run `rensei machines add` or `rensei pools add` first."
        raise Refusal("no_sandbox", obstacle if pool.capacity else closed)
    return pool


def pools_granted_by(pool: Pool) -> frozenset[str] | None:
    """For a run or a spawn key that names this one. None leaves the choice to placement."""
    return None if pool.name == DEFAULT_POOL else frozenset([pool.name])
