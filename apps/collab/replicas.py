"""Each agent changes its own replica of the world model, and syncs by merging in the others."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from uuid import UUID

from apps.collab.models import Collaborator, Replica
from apps.collab.world import WorldModel
from apps.core.unit import unit


def world_of(collaboration_id: UUID) -> WorldModel:
    """What any replica would hold if it synced now."""
    replicas = Replica.objects.filter(holder__collaboration=collaboration_id)
    return reduce(WorldModel.merge, (replica.world for replica in replicas), WorldModel())


@contextmanager
def synced(me: Collaborator) -> Iterator[Replica]:
    """It locks no other agent's replica, so agents write side by side. It is saved afterwards."""
    with unit():
        replica, _ = Replica.objects.select_for_update().get_or_create(holder=me)
        replica.world = world_of(me.collaboration_id)
        yield replica
        replica.save()
