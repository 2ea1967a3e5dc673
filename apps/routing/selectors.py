from django.db.models import QuerySet

from apps.orgs.access import Person
from apps.projects.access import projects_for
from apps.routing.beliefs import Belief, Beliefs
from apps.routing.models import Decision, KillSwitch, Posterior, RoutingPolicy


def decisions_for(person: Person) -> QuerySet[Decision]:
    return Decision.objects.filter(project__in=projects_for(person))


def routing_policy() -> RoutingPolicy:
    return RoutingPolicy.objects.first() or RoutingPolicy()


def is_killed() -> bool:
    """By the org's own switch, or by the one for every org."""
    return KillSwitch.objects.exists()


def beliefs_about(work_type: str) -> Beliefs:
    """An arm that has had no reward is left out. It stands at the prior, `Belief()`."""
    return {row.arm_key: row.belief for row in Posterior.objects.filter(work_type=work_type)}


def posteriors() -> dict[str, Beliefs]:
    """The org's, by work type and then by arm key."""
    found: dict[str, dict[str, Belief]] = {}
    for row in Posterior.objects.order_by("work_type", "arm_key"):
        found.setdefault(row.work_type, {})[row.arm_key] = row.belief
    return dict(found)
