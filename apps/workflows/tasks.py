from uuid import UUID

from celery import shared_task
from django.conf import settings

from apps.core.tenancy import across_orgs, tenant
from apps.workflows import engine, selectors


@shared_task(name="workflows.advance")
def advance(org_id: str, run_id: str) -> None:
    with tenant(org_id):
        engine.advance(UUID(run_id), wait=False)


@shared_task(name="workflows.reconcile")
def reconcile() -> None:
    with across_orgs("find runs that may have been dropped"):
        runs = list(selectors.runs_with_nothing_under_way().values_list("org_id", "id"))
    for org_id, run_id in runs:
        advance.apply_async((str(org_id), str(run_id)), expires=settings.RENSEI_RECONCILE_SECONDS)
