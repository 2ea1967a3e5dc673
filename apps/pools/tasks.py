from celery import shared_task

from apps.core.locks import lock
from apps.pools import services
from apps.pools.local import SETUP_CACHE
from apps.pools.sweeping import sweep_setup_cache


@shared_task(name="pools.reconcile")
def reconcile() -> None:
    with lock("pools.reconcile", wait=False) as held:
        if held:
            services.remove_released_work_areas()
            sweep_setup_cache(SETUP_CACHE)
