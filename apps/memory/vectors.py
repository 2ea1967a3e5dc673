"""Giving each observation its vector, in a worker and after the fact."""

from django.conf import settings

from apps.core import events
from apps.core.locks import lock
from apps.core.tenancy import require_org_id
from apps.core.unit import unit
from apps.memory import embedder
from apps.memory.events import ObservationWritten
from apps.memory.models import Embedding, Observation

_AT_A_TIME = 200


def ask_for_a_vector() -> None:
    if embedder.is_in(settings.RENSEI_EMBEDDER):
        events.publish(ObservationWritten())


@events.on(ObservationWritten)
def _embed_on_news(event: ObservationWritten) -> None:
    embed_some()


def embed_some() -> None:
    if (embed := embedder.embedder_in(settings.RENSEI_EMBEDDER)) is None:
        return
    waiting = Observation.objects.filter(org_id=require_org_id(), is_embedded=False)
    with lock(f"embedding:{require_org_id()}", wait=False) as is_held:
        for _ in range(_AT_A_TIME if is_held else 0):
            if (observation := next(iter(waiting[:1]), None)) is None:
                return
            _keep(observation, embed(observation.passage))


@unit()
def _keep(observation: Observation, vector: embedder.Vector) -> None:
    """Unless it was corrected or deleted meanwhile."""
    unchanged = Observation.objects.filter(id=observation.id, updated_at=observation.updated_at)
    if unchanged.update(is_embedded=True):
        Embedding.objects.filter(observation=observation).delete()
        Embedding.objects.create(
            project_id=observation.project_id, observation=observation, vector=vector
        )
