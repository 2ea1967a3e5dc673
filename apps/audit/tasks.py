import logging

from celery import shared_task

from apps.audit.checkpoints import make_checkpoint
from apps.audit.selectors import orgs_past_their_checkpoint
from apps.audit.tree import BrokenChain
from apps.core.tenancy import across_orgs, tenant

logger = logging.getLogger(__name__)


@shared_task(name="audit.checkpoint_grown_chains")
def checkpoint_grown_chains() -> None:
    with across_orgs("finding the chains that have grown"):
        org_ids = orgs_past_their_checkpoint()
    for org_id in org_ids:
        checkpoint.delay(str(org_id))


@shared_task(name="audit.checkpoint")
def checkpoint(org_id: str) -> None:
    try:
        with tenant(org_id):
            make_checkpoint()
    except BrokenChain as broken:
        logger.error("No checkpoint for org %s. %s", org_id, broken.message)
