import os
import time
from contextlib import AbstractContextManager, nullcontext

from apps.core.errors import Invalid, Refusal
from apps.core.tenancy import across_orgs
from apps.core.text import one_line
from apps.core.unit import records_refusals, unit
from apps.core.validation import shaped
from apps.orgs.access import Person, require_operator, require_org_admin
from apps.orgs.configuration import delete_configuration, save_configuration
from apps.pools.contract import providers
from apps.pools.models import DEFAULT_POOL, UNSANDBOXED_POOL, Pool
from apps.pools.selectors import may_look_into

_FIXED = ("name", "provider")
_UNCHECKED = "No worker has checked it yet. See that one runs, then `rensei pools list`."
_WORKERS_TURN_SECONDS = 20


def _able_to_write(pool: Pool, actor: Person) -> AbstractContextManager[None]:
    is_a_system_row = pool.org_id is None and actor.is_operator
    return across_orgs("change a system pool") if is_a_system_row else nullcontext()


@records_refusals
def save_pool(pool: Pool, *, actor: Person) -> Pool:
    """With no provider, a new row is the org's share of the system pool of that name."""
    require_org_admin(actor, "manage pools")
    with _able_to_write(pool, actor), unit():
        if pool._state.adding:
            _settle_kind(pool)
        elif not Pool.objects.filter(id=pool.id, **{n: getattr(pool, n) for n in _FIXED}).exists():
            raise Invalid("invalid", "A pool keeps its name and its provider. Make a new one.")
        if not pool.is_share:
            _vet(pool, actor)
        return save_configuration(pool, actor=actor)


def _settle_kind(pool: Pool) -> None:
    shared = Pool.objects.filter(org=None, name=pool.name).first()
    if shared and pool.org_id and pool.provider in ("", shared.provider):
        pool.provider, pool.is_share = shared.provider, True
    elif shared:
        raise Invalid("invalid", f"There is a system pool named {pool.name}. Choose another name.")
    elif not pool.provider:
        said = f"There is no pool named {one_line(pool.name, 60)}."
        raise Invalid("no_pool", f"{said} Use {DEFAULT_POOL}, or name a provider to make one.")


def _vet(pool: Pool, actor: Person) -> None:
    providers.require(pool.provider)
    provider = providers[pool.provider]
    if not provider.has_machines:
        require_operator(actor, f"manage a {pool.provider} pool")
    elif pool.org_id is None:
        raise Invalid("invalid", "A daemon works for one org. Give the pool to that org.")
    if provider.on_this_host and pool._state.adding:
        raise Invalid("invalid", f"This host has its pools. Change the capacity of {DEFAULT_POOL}.")
    options = shaped(pool.options or {}, provider.options_shape)
    pool.options = options.model_dump(mode="json", exclude_unset=True)
    stored = Pool.objects.filter(id=pool.id).first() or pool
    if provider.isolation(stored) != provider.isolation(pool):
        raise Invalid("invalid", "A pool keeps its isolation, since work is queued for it so.")


@records_refusals
def delete_pool(pool: Pool, *, actor: Person) -> None:
    require_org_admin(actor, "manage pools")
    provider = providers[pool.provider]
    if not (pool.is_share or provider.has_machines):
        require_operator(actor, f"manage a {pool.provider} pool")
    with _able_to_write(pool, actor), unit():
        if (pool.org_id is None and provider.on_this_host) or pool.work_areas.exists():
            raise Refusal("in_use", "This pool stays. Set its capacity to zero to stop it.")
        for machine in pool.machines.exclude(revoked_at=None):
            delete_configuration(machine, actor=actor)
        delete_configuration(pool, actor=actor)


def install_system_pools() -> None:
    capacity = max(4, os.cpu_count() or 1)
    for name, provider in ((DEFAULT_POOL, "bubblewrap"), (UNSANDBOXED_POOL, "unsandboxed")):
        defaults = {"provider": provider, "capacity": capacity}
        Pool.objects.get_or_create(org=None, name=name, defaults=defaults)


def check_pool(pool: Pool, *, mending: bool = False) -> str:
    """Ask its provider what is in the way, and keep the answer for placement."""
    provider = providers[pool.provider]
    obstacle = (provider.obstacle_after_mending if mending else provider.obstacle)(pool) or ""
    if obstacle != pool.obstacle and not provider.on_this_host:
        _note(pool, obstacle)
    return obstacle


def _note(pool: Pool, obstacle: str) -> None:
    pool.obstacle = obstacle
    with across_orgs("note a pool's state"):
        Pool.objects.filter(id=pool.id).update(obstacle=obstacle)


@records_refusals
def check_on_request(pool: Pool, *, actor: Person) -> None:
    require_org_admin(actor, "check a pool")
    if pool.is_share or not may_look_into(actor, pool):
        return
    if providers[pool.provider].can_be_asked_here(pool):
        check_pool(pool, mending=True)
        return
    _note(pool, _UNCHECKED)  # The reconciler checks each pool that has an obstacle.
    deadline = time.monotonic() + _WORKERS_TURN_SECONDS
    while pool.obstacle == _UNCHECKED and time.monotonic() < deadline:
        time.sleep(0.2)
        pool.refresh_from_db(fields=["obstacle"])


def check_troubled_pools() -> None:
    with across_orgs("find pools that were away"):
        troubled = list(Pool.objects.exclude(obstacle=""))
    for pool in troubled:
        check_pool(pool, mending=True)
