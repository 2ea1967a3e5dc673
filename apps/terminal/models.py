from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from apps.core.models import TenantModel
from apps.orgs.models import Member
from apps.sessions.models import Session


class Pen(TenantModel):
    """The right to type in a session. It belongs to the one connection that took it last."""

    session = models.OneToOneField(Session, models.PROTECT, related_name="pen")
    generation = models.PositiveIntegerField(default=0, help_text="Rises with every change.")
    holder = models.ForeignKey(Member, models.PROTECT, null=True, blank=True, related_name="+")
    lapses_at = models.DateTimeField(null=True, blank=True, help_text="Unless it is renewed.")

    def __str__(self) -> str:
        return f"Pen of {self.session_id}"


class Records(models.TextChoices):
    OFF = "off"
    OUTPUT = "output"
    OUTPUT_AND_INPUT = "output_and_input", "Output and input"


class Terms(TenantModel):
    records = models.CharField(
        max_length=20,
        choices=Records,
        default=Records.OUTPUT,
        help_text="Input is what the holder of the pen types, including what is not echoed.",
    )
    retention_days = models.PositiveSmallIntegerField(
        default=30,
        validators=[MinValueValidator(1), MaxValueValidator(3650)],
        help_text="A recording is deleted this long after its last part.",
    )

    class Meta:
        abstract = True


class RecordingPolicy(Terms):
    """It binds sessions that start from now on. An org with none has the defaults."""

    class Meta:
        verbose_name_plural = "recording policies"
        constraints = [
            models.UniqueConstraint(
                fields=["org"],
                name="one_recording_policy",
                violation_error_message="The org has a recording policy. Change that one.",
            )
        ]

    def __str__(self) -> str:
        return f"{self.get_records_display()}, for {self.retention_days} days"


class Recording(Terms):
    """The policy that a session started under, and how much of its terminal is in storage."""

    class Ending(models.TextChoices):
        WHOLE = "whole"
        FULL = "full", "Cut at the size limit"

    session = models.OneToOneField(Session, models.PROTECT, related_name="recording")
    parts = models.PositiveIntegerField(default=0)
    size = models.PositiveIntegerField(default=0, help_text="In bytes.")
    ending = models.CharField(
        max_length=10, choices=Ending, blank=True, help_text="Empty until its last part has come."
    )
    expires_at = models.DateTimeField(null=True, blank=True, help_text="Empty if it is off.")
    deleted_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["expires_at"], condition=models.Q(deleted_at=None), name="recordings_kept"
            )
        ]

    def __str__(self) -> str:
        return f"Recording of {self.session_id}"
