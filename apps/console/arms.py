"""How each arm stands at each work type. Only the arms of the given decisions are named."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet

from apps.console.curves import Curve, curves_of
from apps.routing.beliefs import Belief
from apps.routing.models import Decision
from apps.routing.selectors import posteriors

MAX_ARMS = 6
"""Of one work type. More curves than this cannot be told apart."""


@dataclass(frozen=True)
class Standing:
    key: str
    belief: Belief
    curve: Curve
    sessions: int
    share: float
    merged: int


@dataclass(frozen=True)
class Contest:
    work_type: str
    arms: list[Standing]
    left_out: int


def contests_in(decisions: QuerySet[Decision]) -> list[Contest]:
    beliefs, contests = posteriors(), []
    for work_type, counts in sorted(_counts_in(decisions).items()):
        keys = sorted(sorted(counts, key=counts.__getitem__, reverse=True)[:MAX_ARMS])
        held = [beliefs.get(work_type, {}).get(key, Belief()) for key in keys]
        total = sum(sessions for sessions, _ in counts.values())
        arms = []
        for key, belief, curve in zip(keys, held, curves_of(held), strict=True):
            sessions, merged = counts[key]
            arms.append(Standing(key, belief, curve, sessions, sessions / total, merged))
        contests.append(Contest(work_type, arms, len(counts) - len(arms)))
    return contests


def _counts_in(decisions: QuerySet[Decision]) -> dict[str, dict[str, tuple[int, int]]]:
    """Sessions and merged runs. An arm that is in the running and has had no work has zeros."""
    decisions = decisions.exclude(arm_key="")
    counts: defaultdict[str, dict[str, tuple[int, int]]] = defaultdict(dict)
    ranked = decisions.filter(ranking__isnull=False).only("work_type", "ranking")
    for latest in ranked.order_by("project", "work_type", "-created_at").distinct(
        "project", "work_type"
    ):
        contenders = latest.ranked.contenders if latest.ranked else []
        counts[latest.work_type] |= {each.key: (0, 0) for each in contenders}
    has_merged = Q(session__budget__run__pull_request__merge_sha__gt="")
    groups = decisions.values_list("work_type", "arm_key").annotate(
        sessions=Count("id"), merged=Count("session__budget", distinct=True, filter=has_merged)
    )
    for work_type, key, sessions, merged in groups:
        counts[work_type][key] = (sessions, merged)
    return counts
