from celery import shared_task

from apps.sessions.asks import expire_asks
from apps.sessions.leases import reconcile_sessions


@shared_task(name="sessions.reconcile")
def reconcile() -> None:
    reconcile_sessions()
    expire_asks()
