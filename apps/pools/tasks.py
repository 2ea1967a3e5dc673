from celery import shared_task

from apps.core.locks import lock
from apps.pools import services


@shared_task(name="pools.reconcile")
def reconcile() -> None:
    with lock("pools.reconcile", wait=False) as held:
        if held:
            services.remove_released_work_areas()
