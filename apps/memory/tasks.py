from celery import shared_task
from django.conf import settings

from apps.core.tenancy import across_orgs, tenant
from apps.memory import embedder, vectors
from apps.memory.models import Observation


@shared_task(name="memory.embed_the_rest")
def embed_the_rest() -> None:
    """Those from before the model was downloaded, and any that an event left behind."""
    if not embedder.is_in(settings.RENSEI_EMBEDDER):
        return
    with across_orgs("find observations that have no vector"):
        waiting = Observation.objects.filter(is_embedded=False)
        orgs = list(waiting.values_list("org_id", flat=True).distinct())
    for org_id in orgs:
        with tenant(org_id):
            vectors.embed_some()
