from django.db import models

from apps.core.models import TenantModel, append_only
from apps.projects.models import Project
from apps.sessions.models import Session
from apps.workflows.models import Run

DAYS = (1, 7, 30, 90)


class Scan(TenantModel):
    """What is left of a run's change, so many days after it merged."""

    class Status(models.TextChoices):
        PENDING = "pending"
        MEASURED = "measured"
        SKIPPED = "skipped"

    project = models.ForeignKey(Project, models.PROTECT, related_name="+")
    run = models.ForeignKey(Run, models.PROTECT, related_name="scans")
    day = models.PositiveSmallIntegerField()
    due_at = models.DateTimeField()
    next_try_at = models.DateTimeField(null=True, blank=True, help_text="Null once it has ended.")
    tries = models.PositiveIntegerField(default=0)

    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    code = models.CharField(max_length=40, blank=True, help_text="Why it was skipped, or is late.")
    reason = models.TextField(blank=True, help_text="The same, in words.")
    head_sha = models.CharField(max_length=64, blank=True, help_text="The base branch on that day.")
    lines_total = models.PositiveIntegerField(null=True, blank=True)
    lines_surviving = models.PositiveIntegerField(null=True, blank=True)

    class Meta:
        verbose_name = "survival scan"
        constraints = [models.UniqueConstraint(fields=["run", "day"], name="one_scan_per_day")]
        indexes = [
            models.Index(
                fields=["next_try_at"],
                condition=models.Q(next_try_at__isnull=False),
                name="scans_to_try",
            ),
            models.Index(fields=["org", "due_at"], name="scans_as_they_fell_due"),
        ]

    def __str__(self) -> str:
        return f"Day {self.day}: {self.status}"


class Share(TenantModel):
    """The part of a scan's lines that one session wrote."""

    scan = models.ForeignKey(Scan, models.PROTECT, related_name="shares")
    session = models.ForeignKey(Session, models.PROTECT, related_name="+")
    lines_total = models.PositiveIntegerField()
    lines_surviving = models.PositiveIntegerField()

    class Meta:
        ordering = ["created_at"]
        constraints = [models.UniqueConstraint(fields=["scan", "session"], name="one_share_each")]
        triggers = [append_only()]

    def __str__(self) -> str:
        return f"{self.lines_surviving} of {self.lines_total} lines"
