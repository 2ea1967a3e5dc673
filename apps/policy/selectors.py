from typing import Any
from uuid import UUID

from django.db import connections
from django.db.models import QuerySet

from apps.core.tenancy import current_database
from apps.orgs.access import Person
from apps.policy.layers import Layer, Policy
from apps.policy.models import Halt, PolicyRevision, layer_from
from apps.projects.access import visible_to

_LATEST = """(
    SELECT json_build_array(text, presets, number) FROM policy_policyrevision
    WHERE project_id {} ORDER BY number DESC LIMIT 1
)"""


def revisions_for(person: Person) -> QuerySet[PolicyRevision]:
    """Every member may read the rules that their agents work under."""
    return PolicyRevision.objects.filter(visible_to(person))


def policy_column(project_id: str) -> str:
    """SQL for `policy_from`, to save a ruling a round trip. `project_id` is SQL too."""
    return f"json_build_array({_LATEST.format('IS NULL')}, {_LATEST.format(f'= {project_id}')})"


def policy_from(column: list[Any]) -> Policy:
    org, project = column
    return Policy(
        layer_from(*org) if org else Policy.org, layer_from(*project) if project else Layer()
    )


def policy_and_halt(project_id: UUID | None) -> tuple[Policy, bool]:
    """What is in force in a project, and whether the org is stopped."""
    halted = "EXISTS (SELECT FROM policy_halt WHERE lifted_at IS NULL)"
    with connections[current_database()].cursor() as cursor:
        cursor.execute(f"SELECT {policy_column('%s')}, {halted}", [project_id])
        column, is_halted = cursor.fetchone()
    return policy_from(column), is_halted


def policy_in_force(project_id: UUID | None = None) -> Policy:
    return policy_and_halt(project_id)[0]


def halts_for(person: Person) -> QuerySet[Halt]:
    return Halt.objects.select_related("by", "lifted_by")


def halts_in_force() -> QuerySet[Halt]:
    """An org has at most one."""
    return Halt.objects.filter(lifted_at=None)
