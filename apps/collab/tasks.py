from celery import shared_task

from apps.collab import leaving


@shared_task(name="collab.reap")
def reap() -> None:
    leaving.reap()
