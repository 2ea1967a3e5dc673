from celery import shared_task

from apps.swarm.keys import retire_lapsed_keys


@shared_task(name="swarm.reconcile")
def reconcile() -> None:
    retire_lapsed_keys()
