from uuid import UUID

from celery import shared_task

from apps.core.tenancy import across_orgs, tenant
from apps.witnesses.selectors import due_stores
from apps.witnesses.services import send_if_due


@shared_task(name="witnesses.reconcile")
def reconcile() -> None:
    with across_orgs("finding the stores that are due a checkpoint"):
        due = list(due_stores().values_list("org_id", "id"))
    for org_id, store_id in due:
        send.delay(str(org_id), str(store_id))


@shared_task(name="witnesses.send")
def send(org_id: str, store_id: str) -> None:
    with tenant(org_id):
        send_if_due(UUID(store_id))
