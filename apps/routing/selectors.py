from dataclasses import dataclass
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from apps.orgs.access import Person
from apps.projects.access import projects_for
from apps.routing.beliefs import Belief, Beliefs
from apps.routing.evaluation import CONFIDENCE, Estimate, Trial, evaluate
from apps.routing.models import Decision, KillSwitch, Posterior, RoutingPolicy
from apps.routing.ranking import Ranking

MAX_EVALUATED = 10_000


@dataclass(frozen=True)
class Status:
    policy: RoutingPolicy
    killed: bool
    killed_everywhere: bool
    posteriors: list[Posterior]


@dataclass(frozen=True)
class Evaluation:
    decisions: int
    without_reward: int
    estimates: list[Estimate]
    confidence: float = CONFIDENCE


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


def status() -> Status:
    orgs = list(KillSwitch.objects.values_list("org", flat=True))
    rows = list(Posterior.objects.order_by("work_type", "arm_key"))
    return Status(routing_policy(), any(orgs), None in orgs, rows)


def evaluation_for(person: Person, *, work_type: str, days: int) -> Evaluation:
    ranked = decisions_for(person).filter(
        work_type=work_type,
        ranking__isnull=False,
        created_at__gte=timezone.now() - timedelta(days=days),
    )
    columns = ("ranking", "basis", "arm_key", "reward__value")
    rows = list(ranked.order_by("-created_at").values_list(*columns)[:MAX_EVALUATED])
    trials = [
        Trial(Ranking.model_validate(ranking), basis == Decision.Basis.LIVE, arm, reward)
        for ranking, basis, arm, reward in rows
    ]
    unknown = sum(trial.reward is None for trial in trials)
    return Evaluation(len(trials), unknown, evaluate(trials) if unknown < len(trials) else [])
