from celery import shared_task

from apps.core.locks import lock
from apps.core.tenancy import across_orgs, tenant
from apps.survival import selectors, services

SECONDS_FOR_AN_ORG = 60


@shared_task(name="survival.scan")
def scan() -> None:
    """One org after another, so that a backlog takes up only one of the worker's threads."""
    with lock("survival", wait=False) as is_ours:
        if not is_ours:
            return
        with across_orgs("finding the merges that are due a survival scan"):
            unscheduled = selectors.merged_runs_with_no_scans().values_list("org_id", flat=True)
            orgs = list(unscheduled.union(selectors.due_scans().values_list("org_id")))
        for org_id in orgs:
            with tenant(org_id):
                services.schedule_scans()
                services.run_due_scans(seconds=SECONDS_FOR_AN_ORG)
