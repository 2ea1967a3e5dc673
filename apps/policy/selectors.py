from django.db.models import QuerySet

from apps.orgs.access import Person
from apps.policy.models import PolicyRevision


def revisions_for(person: Person) -> QuerySet[PolicyRevision]:
    """Every member may read the rules that their agents work under."""
    return PolicyRevision.objects.all()


def policy_in_force() -> str:
    return PolicyRevision.objects.order_by("-number").values_list("text", flat=True).first() or ""
