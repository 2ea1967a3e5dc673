"""Joining what became of a piece of work to the decision that routed it."""

from collections.abc import Collection, Iterable
from dataclasses import asdict
from operator import attrgetter
from uuid import UUID

from django.db.models import Sum

from apps.core.errors import Invalid
from apps.core.locks import lock_until_commit
from apps.core.unit import unit_of_work
from apps.profiles.models import ModelCall
from apps.routing.beliefs import Beliefs, learn, revise, turn_of
from apps.routing.models import Decision, Evidence, Posterior, Reward
from apps.routing.selectors import beliefs_about


def reward_from(evidence: Iterable[Evidence]) -> float:
    """Each judge's latest word stands, and the work is worth what the harshest of them says."""
    in_order = sorted(evidence, key=attrgetter("number"))
    return min({(each.kind, each.source): each.value for each in in_order}.values())


def record_survival(decision_id: UUID, *, day: int, lines_total: int, lines_surviving: int) -> None:
    """The first count for a day stands. Work that added no lines says nothing."""
    if not 0 <= lines_surviving <= lines_total:
        raise Invalid("invalid", f"{lines_surviving} of {lines_total} lines cannot have survived.")
    if lines_total:
        share = lines_surviving / lines_total
        record(
            Evidence(decision_id=decision_id, kind=Evidence.Kind.SURVIVAL, number=day, value=share)
        )


def record_new(evidence: Collection[Evidence]) -> None:
    """For a caller that tells all it knows each time. What is on record costs one query."""
    stored = Evidence.objects.filter(decision__in={each.decision_id for each in evidence})
    known = set(stored.values_list("decision", "kind", "number"))
    for each in evidence:
        if (each.decision_id, each.kind, each.number) not in known:
            record(each)


@unit_of_work
def record(evidence: Evidence) -> None:
    """A decision counts once in its arm's posterior, however much is learnt of it, or how often."""
    decision = evidence.decision
    if not decision.arm_key:  # An old record does not say which model its profile then named.
        return
    lock_until_commit(f"posteriors:{decision.org_id}")
    known = list(Evidence.objects.filter(decision=decision))
    if any((each.kind, each.number) == (evidence.kind, evidence.number) for each in known):
        return
    evidence.save()
    value, arm = reward_from([*known, evidence]), decision.arm_key
    if (reward := Reward.objects.filter(decision=decision).first()) is None:
        beliefs = learn(beliefs_about(decision.work_type), arm, value, _cost_of(decision))
        reward = Reward(decision=decision, turn=turn_of(beliefs))
    elif value != reward.value:
        change = value - reward.value
        beliefs = revise(beliefs_about(decision.work_type), arm, change, turn=reward.turn)
    else:
        return
    reward.value = value
    reward.save()
    _store(decision.work_type, beliefs)


def _cost_of(decision: Decision) -> float:
    session = Decision.objects.filter(id=decision.id).values("session")
    calls = ModelCall.objects.filter(session_id__in=session)
    return float(calls.aggregate(usd=Sum("cost_usd", default=0))["usd"])


def _store(work_type: str, beliefs: Beliefs) -> None:
    Posterior.objects.bulk_create(
        [Posterior(work_type=work_type, arm_key=key, **asdict(b)) for key, b in beliefs.items()],
        update_conflicts=True,
        unique_fields=["org", "work_type", "arm_key"],
        update_fields=["successes", "failures", "spent_usd", "rewards"],
    )
