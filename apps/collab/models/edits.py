from django.db import models

from apps.collab.models.groups import CollaborationSession, Collaborator
from apps.core.models import TenantModel, append_only


class Edit(TenantModel):
    """One change to a file of a shared tree. A file's last says what the file must now hold."""

    class Means(models.TextChoices):
        TOOL = "tool", "one of Rensei's tools"
        HARNESS = "harness", "a harness's own edit tool"
        SHELL = "shell", "outside the tools"

    collaboration = models.ForeignKey(CollaborationSession, models.PROTECT, related_name="edits")
    author = models.ForeignKey(
        Collaborator,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="edits",
        help_text="Not known for a write outside the tools.",
    )
    means = models.CharField(max_length=10, choices=Means)
    path = models.TextField()
    entities = models.JSONField(default=list, blank=True)
    created = models.JSONField(default=list, blank=True, help_text="The targets that it made.")
    removed = models.JSONField(default=list, blank=True)
    diff = models.TextField(blank=True, help_text="As its author's tool reported it.")
    digest = models.CharField(max_length=64, blank=True, help_text="Empty if it left no file.")
    token = models.PositiveIntegerField(null=True, blank=True, help_text="Of its claim.")

    class Meta:
        triggers = [append_only()]

    def __str__(self) -> str:
        return self.path


class HeldEdit(TenantModel):
    """An edit of an agent in the mode `reviewable`. It is made once a peer has approved it."""

    class State(models.TextChoices):
        HELD = "held"
        APPROVED = "approved"
        REJECTED = "rejected"
        APPLIED = "applied"

    collaboration = models.ForeignKey(
        CollaborationSession, models.PROTECT, related_name="held_edits"
    )
    number = models.PositiveIntegerField()
    author = models.ForeignKey(Collaborator, models.PROTECT, related_name="held_edits")
    path = models.TextField()
    diff = models.TextField()
    fingerprint = models.CharField(max_length=64)
    state = models.CharField(max_length=10, choices=State, default=State.HELD)
    reviewer = models.ForeignKey(
        Collaborator, models.PROTECT, null=True, blank=True, related_name="+"
    )
    note = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["collaboration", "number"], name="one_held_per_number")
        ]

    def __str__(self) -> str:
        return f"Edit {self.number} of {self.path}"
