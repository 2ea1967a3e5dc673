from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from apps.core import crypto
from apps.core.models import TenantModel
from apps.core.sealed import SealedField
from apps.workflows.models.definitions import Deployment
from apps.workflows.models.runs import Run, Signal


class DeployedTrigger(TenantModel):
    """One trigger of a deployment. It outlives revisions, and so do its address and its secret."""

    deployment = models.ForeignKey(Deployment, models.PROTECT, related_name="triggers")
    name = models.CharField(max_length=60, help_text="Its id in the workflow.")
    kind = models.CharField(max_length=10)
    signal_type = models.CharField(max_length=100, blank=True)
    schedule = models.CharField(max_length=100, blank=True)
    time_zone = models.CharField(max_length=100, blank=True)
    armed_at = models.DateTimeField(
        null=True, blank=True, help_text="Empty once it is withdrawn, or gone from the workflow."
    )
    next_due_at = models.DateTimeField(null=True, blank=True, db_index=True)
    ciphertext = SealedField(blank=True, editable=False)

    class Meta:
        verbose_name = "trigger"
        constraints = [
            models.UniqueConstraint(fields=["deployment", "name"], name="one_trigger_per_name")
        ]

    def __str__(self) -> str:
        return f"{self.name} of {self.deployment.workflow}"

    @property
    def url(self) -> str:
        """Empty unless it is a webhook."""
        if self.kind != "webhook":
            return ""
        return settings.RENSEI_PUBLIC_URL + reverse("trigger-hook", args=[self.id])

    def reveal(self) -> str:
        return crypto.decrypt(self.ciphertext, bound_to=self.id).decode()

    def seal(self, secret: str) -> None:
        self.ciphertext = crypto.encrypt(secret.encode(), bound_to=self.id)


class Firing(TenantModel):
    """One due time, delivery or signal, and the one run that it started, or why it started none."""

    class Outcome(models.TextChoices):
        PENDING = "pending"
        STARTED = "started"
        SKIPPED = "skipped"
        """As the workflow wishes."""
        REFUSED = "refused"
        """Something is wrong, which a person may put right."""

    trigger = models.ForeignKey(DeployedTrigger, models.PROTECT, related_name="firings")
    kind = models.CharField(max_length=10, help_text="The trigger's, at the time.")
    key = models.CharField(max_length=64, editable=False)
    payload = models.JSONField(default=dict, blank=True)
    signal = models.ForeignKey(Signal, models.PROTECT, null=True, blank=True, related_name="+")
    origin = models.ForeignKey(
        Run,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="Where runs start runs, the first of them.",
    )
    depth = models.PositiveSmallIntegerField(default=0, help_text="How many runs led to it.")
    outcome = models.CharField(max_length=10, choices=Outcome, default=Outcome.PENDING)
    reason = models.TextField(blank=True)
    run = models.OneToOneField(Run, models.PROTECT, null=True, blank=True, related_name="firing")
    due_at = models.DateTimeField(
        null=True, blank=True, default=timezone.now, help_text="Of its next try, while pending."
    )
    failures = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["trigger", "key"], name="one_firing_per_key")
        ]
        indexes = [
            models.Index(fields=["trigger", "created_at"], name="firings_in_order"),
            models.Index(
                fields=["trigger", "due_at"],
                condition=models.Q(due_at__isnull=False),
                name="firings_due",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.created_at:%Y-%m-%d %H:%M:%S}"
