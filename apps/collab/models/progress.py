from django.db import models

from apps.core.models import TenantModel
from apps.sessions.models import Session


class Phase(models.TextChoices):
    UNDERSTAND = "understand"
    PLAN = "plan"
    EXECUTE = "execute"
    VERIFY = "verify"
    COMPLETE = "complete"


class Progress(TenantModel):
    """Where a session is in its work. One that has no row has reported nothing yet."""

    session = models.OneToOneField(Session, models.PROTECT, related_name="progress")
    phase = models.CharField(max_length=20, choices=Phase, default=Phase.UNDERSTAND)
    plan = models.JSONField(
        default=list, blank=True, help_text="Steps, each with a description, inputs and outputs."
    )
    failed_verifications = models.PositiveIntegerField(default=0)
    is_verified = models.BooleanField(default=False, help_text="Until it goes back to execute.")

    class Meta(TenantModel.Meta):
        verbose_name_plural = "progress"

    def __str__(self) -> str:
        return self.phase
