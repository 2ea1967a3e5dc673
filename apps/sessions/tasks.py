from celery import shared_task

from apps.sessions.asks import expire_asks
from apps.sessions.leases import reconcile_sessions
from apps.sessions.salvage import save_undelivered_work


@shared_task(name="sessions.reconcile")
def reconcile() -> None:
    reconcile_sessions()
    expire_asks()
    save_undelivered_work()
