from datetime import datetime
from enum import StrEnum

from django.db import models
from pydantic import BaseModel, TypeAdapter

from apps.core.models import TenantModel, append_only
from apps.profiles.arms import Arm, OutsideArm
from apps.projects.models import Project


class Exclusion(StrEnum):
    NO_PROFILE = "no_profile"
    UNKNOWN_PROFILE = "unknown_profile"
    PROFILE_INACTIVE = "profile_inactive"
    NO_CREDENTIAL = "no_credential"
    NO_COMMON_WIRE = "no_common_wire"
    SUBSCRIPTION_TERMS = "subscription_terms"
    PAUSED = "paused"
    NO_COMMAND = "no_command"
    PLUGINS_UNSUPPORTED = "plugins_unsupported"
    NO_TERMINAL = "no_terminal"
    PROVIDER_FAILED = "provider_failed"
    NOT_INSTALLED = "not_installed"
    POLICY = "policy"


class Candidate(BaseModel):
    arm: Arm | OutsideArm
    excluded: Exclusion | None = None
    paused_until: datetime | None = None
    """Set if nothing but a pause on its credential stands in its way."""

    def __str__(self) -> str:
        name = " on ".join(filter(None, [self.arm.harness, self.arm.profile]))
        return f"{name}: {self.excluded}"


candidate_list = TypeAdapter(list[Candidate])


class Decision(TenantModel):
    project = models.ForeignKey(Project, models.PROTECT, related_name="+")
    work_type = models.CharField(max_length=20)
    scope = models.CharField(max_length=10, help_text="The scope whose arms these are.")
    candidates = models.JSONField()
    chosen = models.PositiveSmallIntegerField(help_text="An index into the candidates.")
    policy_hash = models.CharField(max_length=64)

    class Meta:
        verbose_name = "routing decision"
        triggers = [append_only()]

    def __str__(self) -> str:
        return f"{self.work_type} on {self.arm.profile or self.arm.harness}"

    @property
    def arm(self) -> Arm:
        return candidate_list.validate_python(self.candidates)[self.chosen].arm

    @property
    def has_a_spare_arm(self) -> bool:
        later = candidate_list.validate_python(self.candidates)[self.chosen + 1 :]
        return any(not candidate.excluded for candidate in later)
