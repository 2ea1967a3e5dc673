import logging
import os
import socket
from datetime import timedelta

from django.utils import timezone

from apps.core.errors import Invalid, Refusal
from apps.core.tenancy import across_orgs
from apps.core.unit import unit_of_work
from apps.orgs.access import Person, require_org_admin
from apps.orgs.configuration import delete_configuration, save_configuration
from apps.pools.contract import providers
from apps.pools.models import DEFAULT_POOL, UNSANDBOXED_POOL, Pool, WorkArea

KEEP_UNDELIVERED_FOR = timedelta(days=7)

logger = logging.getLogger(__name__)


@unit_of_work
def save_pool(pool: Pool, *, actor: Person) -> Pool:
    """Write a system pool, or an org's share of the system pool of that name."""
    require_org_admin(actor, "manage pools")
    if pool._state.adding:
        shared = Pool.objects.filter(org=None, name=pool.name).first()
        if shared is None:
            raise Invalid("no_pool", f"There is no pool named {pool.name}. Use {DEFAULT_POOL}.")
        pool.provider = shared.provider
    providers.require(pool.provider)
    return save_configuration(pool, actor=actor)


@unit_of_work
def delete_share(pool: Pool, *, actor: Person) -> None:
    require_org_admin(actor, "manage pools")
    if pool.org_id is None:
        raise Refusal("in_use", "A system pool stays. Set its capacity to zero to stop it.")
    delete_configuration(pool, actor=actor)


def install_system_pools() -> None:
    capacity = max(4, os.cpu_count() or 1)
    for name, provider in ((DEFAULT_POOL, "bubblewrap"), (UNSANDBOXED_POOL, "unsandboxed")):
        defaults = {"provider": provider, "capacity": capacity}
        Pool.objects.get_or_create(org=None, name=name, defaults=defaults)


def open_work_area(pool: Pool) -> WorkArea:
    return WorkArea.objects.create(pool=pool, host=socket.gethostname())


def release_work_area(area: WorkArea, *, holds_undelivered_work: bool) -> None:
    keep_for = KEEP_UNDELIVERED_FOR if holds_undelivered_work else timedelta(0)
    area.remove_after = timezone.now() + keep_for
    area.save(update_fields=["remove_after"])


def remove_released_work_areas() -> None:
    with across_orgs("remove work areas"):
        due = WorkArea.objects.filter(removed_at=None, remove_after__lte=timezone.now())
        for area in due.select_related("pool"):
            provider = providers[area.pool.provider]
            provider.stop(area)
            try:
                provider.remove(area)
            except OSError as error:
                logger.warning("Work area %s could not be removed yet: %s", area.id, error)
            else:
                WorkArea.objects.filter(id=area.id).update(removed_at=timezone.now())
