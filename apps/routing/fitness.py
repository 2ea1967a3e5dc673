"""Whether a harness may be used for a piece of work at all, on any model."""

from pathlib import Path
from uuid import UUID

from django.conf import settings

from apps.routing.models import Exclusion
from apps.runner.harnesses import HARNESSES


def harness_exclusion(name: str, project_id: UUID, work_type: str) -> Exclusion | None:
    installed = HARNESSES[name].is_installed(Path(settings.RENSEI_HARNESSES))
    return None if installed else Exclusion.NOT_INSTALLED
