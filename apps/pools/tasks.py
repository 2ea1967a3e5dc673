from celery import shared_task

from apps.core.locks import lock
from apps.pools.areas import remove_released_work_areas
from apps.pools.local import this_host
from apps.pools.services import check_troubled_pools


@shared_task(name="pools.reconcile")
def reconcile() -> None:
    with lock("pools.reconcile", wait=False) as held:
        if held:
            check_troubled_pools()
            remove_released_work_areas()
            this_host().sweep()
