from django.db import models

from apps.core.models import TenantModel
from apps.core.text import one_line
from apps.orgs.models import Member
from apps.projects.models import Project

BUILT_IN = "builtin"
MAX_TICKET_CHARACTERS = 10_000_000


class Priority(models.IntegerChoices):
    """The lower the number, the sooner it starts."""

    URGENT = 1
    HIGH = 2
    MEDIUM = 3
    NONE = 4
    LOW = 5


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
    reference = models.CharField(max_length=300, blank=True, help_text="In an outside tracker.")
    url = models.CharField(max_length=1000, blank=True)
    priority = models.PositiveSmallIntegerField(choices=Priority, default=Priority.NONE)
    labels = models.JSONField(default=list, blank=True)
    blockers = models.JSONField(default=list, blank=True, help_text="Those that are still open.")
    parent = models.ForeignKey(
        "self", models.PROTECT, null=True, blank=True, related_name="children"
    )
    key = models.CharField(
        max_length=60, blank=True, db_default="", help_text="Its name among its parent's."
    )
    follows = models.JSONField(
        default=list, blank=True, db_default=[], help_text="The keys that it was filed behind."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "number"], name="one_ticket_per_number"),
            models.UniqueConstraint(fields=["parent", "key"], name="one_sub_ticket_per_key"),
        ]

    def __str__(self) -> str:
        return f"{self.name} {self.headline}"

    @property
    def name(self) -> str:
        return self.reference or f"#{self.number}"

    @property
    def headline(self) -> str:
        return one_line(self.title, 120)


class Comment(TenantModel):
    ticket = models.ForeignKey(Ticket, models.PROTECT, related_name="comments")
    key = models.CharField(max_length=100, help_text="Posting the same key again adds nothing.")
    text = models.TextField()
    author = models.ForeignKey(
        Member, models.PROTECT, null=True, blank=True, related_name="+", help_text="Empty if ours."
    )

    class Meta:
        ordering = ["created_at"]
        constraints = [
            models.UniqueConstraint(fields=["ticket", "key"], name="one_comment_per_key")
        ]

    def __str__(self) -> str:
        return one_line(self.text, 60)
