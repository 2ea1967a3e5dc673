from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet, prefetch_related_objects

from apps.memory import embedder
from apps.memory.models import MemorySettings, Observation, Recollection, Trial
from apps.orgs.access import Person
from apps.projects.access import projects_for

_TEXT_ONLY = (
    "Search is by text alone, since the embedding model is not on the host. "
    "Run `rensei memory download` there to search by meaning too."
)


def observations_for(person: Person) -> QuerySet[Observation]:
    known = Observation.objects.filter(project__in=projects_for(person)).defer("terms")
    return known.select_related("author__user").prefetch_related("citations")


def in_full(observations: list[Observation]) -> list[Observation]:
    prefetch_related_objects(observations, "author__user", "citations")
    return observations


def recollections_for(person: Person) -> QuerySet[Recollection]:
    return Recollection.objects.filter(project__in=projects_for(person))


def recalled_by(session_id: UUID) -> list[tuple[Recollection, list[Observation | None]]]:
    """None stands for an observation that has since been deleted."""
    records = Recollection.objects.filter(session_id=session_id).order_by("created_at")
    ids = {key for record in records for key in record.observations}
    kept = Observation.objects.select_related("author__user").in_bulk(ids)
    return [(record, [kept.get(UUID(key)) for key in record.observations]) for record in records]


def learnt_from(session_id: UUID) -> QuerySet[Observation]:
    cited = Observation.objects.filter(citations__session_id=session_id).distinct()
    return cited.select_related("author__user").order_by("created_at")


def settings_for(person: Person) -> QuerySet[MemorySettings]:
    return MemorySettings.objects.filter(project__in=projects_for(person))


def settings_of(project_id: UUID) -> MemorySettings:
    chosen = MemorySettings.objects.filter(project_id=project_id).first()
    return chosen or MemorySettings(project_id=project_id)


def is_held_out(ticket_id: UUID) -> bool:
    return Trial.objects.filter(ticket_id=ticket_id, is_held_out=True).exists()


def search_notice() -> str:
    """Empty if the search is whole."""
    return "" if embedder.is_in(settings.RENSEI_EMBEDDER) else _TEXT_ONLY
