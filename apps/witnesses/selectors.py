from django.db.models import QuerySet
from django.utils import timezone

from apps.orgs.access import Person
from apps.witnesses.models import CheckpointStore


def stores_for(person: Person) -> QuerySet[CheckpointStore]:
    stores = CheckpointStore.objects
    return stores.all() if person.is_org_admin else stores.none()


def due_stores() -> QuerySet[CheckpointStore]:
    return CheckpointStore.objects.filter(due_at__lte=timezone.now())
