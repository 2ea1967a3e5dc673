from uuid import UUID

from django.db.models import Prefetch, QuerySet
from django.utils import timezone

from apps.orgs.access import Person
from apps.projects.access import projects_for
from apps.workflows.models import DeployedTrigger, Firing, Signal

LAST_FIRINGS = 5


def triggers_for(person: Person) -> QuerySet[DeployedTrigger]:
    """Each has `last_firings`, newest first. One that is not armed has no `armed_at`."""
    triggers = DeployedTrigger.objects.filter(
        deployment__workflow__project__in=projects_for(person)
    )
    last = Firing.objects.defer("payload").order_by("-created_at")[:LAST_FIRINGS]
    return triggers.select_related(
        "deployment__workflow", "deployment__environment__project"
    ).prefetch_related(Prefetch("firings", last, to_attr="last_firings"))


def firings_for(person: Person) -> QuerySet[Firing]:
    visible = projects_for(person)
    return Firing.objects.filter(trigger__deployment__workflow__project__in=visible)


def signals_for(person: Person) -> QuerySet[Signal]:
    return Signal.objects.filter(environment__project__in=projects_for(person))


def triggers_with_work_due() -> set[tuple[UUID, UUID]]:
    """Each as its org's id and its own."""
    now = timezone.now()
    return {
        *DeployedTrigger.objects.filter(next_due_at__lte=now).values_list("org_id", "id"),
        *Firing.objects.filter(due_at__lte=now).values_list("org_id", "trigger_id").distinct(),
    }
