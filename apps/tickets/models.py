from django.db import models

from apps.core.models import TenantModel
from apps.core.text import one_line
from apps.orgs.models import Member
from apps.projects.models import Project

BUILT_IN = "builtin"
MAX_TICKET_CHARACTERS = 10_000_000


class Tracker(TenantModel):
    project = models.ForeignKey(Project, models.PROTECT, related_name="trackers")
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=30, default=BUILT_IN)

    def __str__(self) -> str:
        return self.name


class Ticket(TenantModel):
    class Status(models.TextChoices):
        OPEN = "open"
        CLOSED = "closed"

    project = models.ForeignKey(Project, models.PROTECT, related_name="tickets")
    tracker = models.ForeignKey(Tracker, models.PROTECT, related_name="tickets")
    number = models.PositiveIntegerField(help_text="Counts up within the project.")
    title = models.TextField()
    body = models.TextField(blank=True)
    status = models.CharField(max_length=10, choices=Status, default=Status.OPEN)
    reporter = models.ForeignKey(Member, models.PROTECT, null=True, blank=True, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "number"], name="one_ticket_per_number")
        ]

    def __str__(self) -> str:
        return f"#{self.number} {self.headline}"

    @property
    def headline(self) -> str:
        return one_line(self.title, 120)


class Comment(TenantModel):
    ticket = models.ForeignKey(Ticket, models.PROTECT, related_name="comments")
    key = models.CharField(max_length=100, help_text="Posting the same key again adds nothing.")
    text = models.TextField()

    class Meta:
        ordering = ["created_at"]
        constraints = [
            models.UniqueConstraint(fields=["ticket", "key"], name="one_comment_per_key")
        ]

    def __str__(self) -> str:
        return one_line(self.text, 60)
