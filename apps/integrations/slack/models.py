from django.db import models
from django.utils import timezone

from apps.core.models import TenantModel
from apps.integrations.models import Source
from apps.workflows.models import Step


class SlackPost(TenantModel):
    """The one message in a channel about a step that needs a person."""

    channel = models.ForeignKey(Source, models.CASCADE, related_name="+")
    step = models.ForeignKey(Step, models.PROTECT, related_name="+")
    due_at = models.DateTimeField(null=True, blank=True, default=timezone.now)
    was_tried = models.BooleanField(default=False, help_text="If so, it may be in the channel.")
    ts = models.CharField(max_length=40, blank=True, help_text="Slack's id for the message.")
    shown = models.CharField(max_length=64, blank=True, help_text="A digest of what it says.")
    is_final = models.BooleanField(default=False)

    class Meta:
        verbose_name = "Slack post"
        constraints = [models.UniqueConstraint(fields=["channel", "step"], name="one_slack_post")]
        indexes = [
            models.Index(
                fields=["channel"], condition=models.Q(is_final=False), name="slack_posts_open"
            )
        ]

    def __str__(self) -> str:
        return f"{self.step} in {self.channel}"
