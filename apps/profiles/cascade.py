"""Which arms apply. The nearest scope with anything to say wins outright."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from uuid import UUID

from django.db.models import Q

from apps.profiles.arms import Arm, arm_list
from apps.profiles.models import Assignment


class Scope(StrEnum):
    PARENT = "parent"
    NODE = "node"
    RUN = "run"
    CARD = "card"
    PROJECT = "project"
    ORG = "org"
    SYSTEM = "system"


@dataclass(frozen=True)
class Overrides:
    """The scopes that are nearer than any stored assignment, nearest first."""

    parent: Sequence[Arm] = ()
    node: Sequence[Arm] = ()
    run: Sequence[Arm] = ()
    card: Sequence[Arm] = ()


@dataclass(frozen=True)
class Resolution:
    scope: Scope
    arms: Sequence[Arm]


def resolve(project_id: UUID | None, work_type: str, overrides: Overrides) -> Resolution | None:
    for scope in (Scope.PARENT, Scope.NODE, Scope.RUN, Scope.CARD):
        if arms := getattr(overrides, scope):
            return Resolution(scope, arms)

    assignments = Assignment.objects.filter(
        Q(project=None) | Q(project_id=project_id), work_type__in=[work_type, ""]
    )
    nearest = min(assignments, key=_distance, default=None)
    if nearest is None:
        return None
    scope = Scope.PROJECT if nearest.project_id else Scope.ORG if nearest.org_id else Scope.SYSTEM
    return Resolution(scope, arm_list.validate_python(nearest.arms))


def _distance(assignment: Assignment) -> tuple[bool, bool, bool]:
    """Within a scope, an assignment for the work type comes before the one for any work."""
    return assignment.project_id is None, assignment.org_id is None, not assignment.work_type
