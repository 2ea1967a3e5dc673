from uuid import UUID

from celery import shared_task
from django.conf import settings

from apps.core.tenancy import across_orgs, tenant
from apps.workflows import engine, governor, resumption, selectors


@shared_task(name="workflows.advance")
def advance(org_id: str, run_id: str) -> None:
    with tenant(org_id):
        engine.advance(UUID(run_id), wait=False)


@shared_task(name="workflows.resume")
def resume(org_id: str) -> None:
    with tenant(org_id):
        resumption.resume_runs()


@shared_task(name="workflows.reconcile")
def reconcile() -> None:
    with across_orgs("find runs that may have been dropped"):
        runs = list(selectors.runs_with_a_step_due().values_list("org_id", "id"))
        runs += governor.first_in_each_line().values_list("org_id", "id")
        capped = set(resumption.stopped_sessions().values_list("org_id", flat=True))
    for org_id, run_id in runs:
        advance.apply_async((str(org_id), str(run_id)), expires=settings.RENSEI_RECONCILE_SECONDS)
    for org_id in capped:
        resume.apply_async((str(org_id),), expires=settings.RENSEI_RECONCILE_SECONDS)
