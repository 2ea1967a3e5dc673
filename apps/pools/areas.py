"""A work area's life: opened for a session, released by it, and removed once nothing is lost."""

import logging
import socket
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from apps.core.errors import Unavailable
from apps.core.tenancy import across_orgs
from apps.pools.contract import providers
from apps.pools.machines import out_of_reach
from apps.pools.models import Machine, Pool, WorkArea

logger = logging.getLogger(__name__)


def open_work_area(pool: Pool, machine: Machine | None) -> WorkArea:
    here = socket.gethostname() if providers[pool.provider].on_this_host else pool.name
    return WorkArea.objects.create(pool=pool, machine=machine, host=str(machine or here))


def release_work_area(area: WorkArea, *, holds_undelivered_work: bool) -> None:
    area.remove_after = now = timezone.now()
    if holds_undelivered_work and area.machine and area.machine.revoked_at:
        area.problem = out_of_reach(area.machine)
    elif holds_undelivered_work and providers[area.pool.provider].keeps_areas:
        area.remove_after += timedelta(seconds=settings.RENSEI_KEEP_AREAS_SECONDS)
        # By then, all who shared its tree have heard that it is over.
        area.save_after = now + timedelta(seconds=settings.RENSEI_LEASE_SECONDS)
    elif holds_undelivered_work:
        area.problem = f"The pool {area.pool} keeps no work area once its runner has gone."
    area.save(update_fields=["remove_after", "save_after", "problem"])


def remove_released_work_areas() -> None:
    away: set[UUID] = set()
    with across_orgs("remove work areas"):
        due = WorkArea.objects.filter(removed_at=None, remove_after__lte=timezone.now())
        for area in due.filter(save_after=None).select_related("pool"):
            if area.pool_id in away:
                continue
            try:
                providers[area.pool.provider].stop(area)
                providers[area.pool.provider].remove(area)
            except Unavailable:
                away.add(area.pool_id)
            except OSError as error:
                logger.warning("Work area %s could not be removed yet: %s", area.id, error)
            else:
                WorkArea.objects.filter(id=area.id).update(removed_at=timezone.now())
