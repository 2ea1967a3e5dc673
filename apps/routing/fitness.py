"""Whether a harness may be used for a piece of work at all, on any model."""

from pathlib import Path
from uuid import UUID

from django.conf import settings

from apps.policy.judge import judge_harness
from apps.policy.selectors import policy_in_force
from apps.pools.contract import providers
from apps.pools.selectors import pools_in_reach
from apps.projects.models import Project
from apps.routing.models import Exclusion
from apps.runner.harnesses import HARNESSES


def harness_exclusion(name: str, project_id: UUID, work_type: str) -> Exclusion | None:
    harness = HARNESSES[name]
    if not judge_harness(
        name,
        harness.gaps,
        project_id=str(project_id),
        project_slug=Project.objects.values_list("slug", flat=True).get(id=project_id),
        work_type=work_type,
        policy=policy_in_force(project_id),
    ):
        return Exclusion.POLICY
    is_installed = harness.is_installed(Path(settings.RENSEI_HARNESSES)) or any(
        providers[pool.provider].has_harness(pool, name) for pool in pools_in_reach()
    )
    return None if is_installed else Exclusion.NOT_INSTALLED
