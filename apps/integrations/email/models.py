from django.db import models

from apps.core.models import TenantModel
from apps.orgs.models import Member
from apps.workflows.models import Step


class Mail(TenantModel):
    """The one mail to a member about a step that needs a person."""

    step = models.ForeignKey(Step, models.PROTECT, related_name="+")
    member = models.ForeignKey(Member, models.PROTECT, related_name="+")
    sent_at = models.DateTimeField(null=True, blank=True)
    problem = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["step", "member"], name="one_mail")]

    def __str__(self) -> str:
        return f"{self.step} to {self.member}"
