from celery import shared_task
from django.conf import settings

from apps.core.tenancy import across_orgs, tenant
from apps.workflows.models import DeployedTrigger
from apps.workflows.triggers import firings, selectors, starting


@shared_task(name="triggers.tend")
def tend(org_id: str, trigger_id: str) -> None:
    with tenant(org_id):
        trigger = DeployedTrigger.objects.get(id=trigger_id)
        firings.fire_if_due(trigger)
        starting.start_runs(trigger.id)


@shared_task(name="triggers.reconcile")
def reconcile() -> None:
    with across_orgs("find due times, and firings that may have been dropped"):
        due = selectors.triggers_with_work_due()
    for ids in due:
        tend.apply_async(tuple(map(str, ids)), expires=2 * settings.RENSEI_RECONCILE_SECONDS)
