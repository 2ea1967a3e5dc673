from django.db import models

from apps.core.models import TenantModel
from apps.core.sealed import SealedField
from apps.orgs.models import Member
from apps.workflows.models import Gate


class PushSubscription(TenantModel):
    """A browser in which a member has asked to be notified. It lasts as long as their sign-in."""

    member = models.ForeignKey(Member, models.PROTECT, related_name="+")
    service = models.CharField(max_length=253, help_text="The host of the browser's push service.")
    sign_in_hash = models.CharField(max_length=64, editable=False)
    ciphertext = SealedField(editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["member", "sign_in_hash"], name="one_per_sign_in")
        ]

    def __str__(self) -> str:
        return f"{self.member} at {self.service}"


class Push(TenantModel):
    """The one notification to a browser about a gate."""

    gate = models.ForeignKey(Gate, models.PROTECT, related_name="+")
    subscription = models.ForeignKey(PushSubscription, models.CASCADE, related_name="+")
    sent_at = models.DateTimeField(null=True, blank=True)
    problem = models.TextField(blank=True)

    class Meta:
        verbose_name_plural = "pushes"
        constraints = [models.UniqueConstraint(fields=["gate", "subscription"], name="one_push")]

    def __str__(self) -> str:
        return f"{self.gate} to {self.subscription}"
