from uuid import UUID

from celery import shared_task
from django.conf import settings

from apps.core.tenancy import across_orgs, tenant
from apps.integrations import deliveries, rounds
from apps.integrations.models import Delivery
from apps.integrations.selectors import connections_in_use


@shared_task(name="integrations.acknowledge")
def acknowledge(org_id: str, delivery_id: str) -> None:
    with tenant(org_id):
        deliveries.acknowledge(UUID(delivery_id))


@shared_task(name="integrations.tend")
def tend(org_id: str, connection_id: str) -> None:
    with tenant(org_id):
        rounds.tend(UUID(connection_id))


@shared_task(name="integrations.reconcile")
def reconcile() -> None:
    with across_orgs("find connections with work to do"):
        connections = list(connections_in_use().values_list("org_id", "id"))
        unanswered = Delivery.objects.filter(
            connection__in=connections_in_use().filter(problem=""),
            due_at__isnull=False,
            awaits_acknowledgement=True,
        )
        urgent = list(unanswered.values_list("org_id", "id"))
    for org_id, delivery_id in urgent:
        deliveries.hurry(org_id, delivery_id)
    for ids in connections:
        tend.apply_async(tuple(map(str, ids)), expires=settings.RENSEI_RECONCILE_SECONDS)
