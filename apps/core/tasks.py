from uuid import UUID

from celery import shared_task

from apps.core import events
from apps.core.tenancy import tenant


@shared_task(name="core.deliver_event")
def deliver_event(org_id: str, event_id: str) -> None:
    with tenant(org_id):
        events.deliver(UUID(event_id))


@shared_task(name="core.reconcile")
def reconcile() -> None:
    events.redeliver_overdue()
