from django.db import models
from django.urls import reverse

from apps.core.models import TenantModel
from apps.projects.models import Project
from apps.sessions.models import Session
from apps.swarm.models import Agent


class CollaborationSession(TenantModel):
    """A group of agents on one task, in one work tree. Both are its lead's, and it ends with it."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="+")
    lead = models.OneToOneField(Session, models.PROTECT, related_name="collaboration")
    last_token = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return f"Collaboration {self.id.hex[:8]}"

    def get_absolute_url(self) -> str:
        return reverse("pod", args=[self.id])


class Mode(models.TextChoices):
    SOLO = "solo"
    COLLABORATIVE = "collaborative"
    REVIEWABLE = "reviewable"
    PAIR = "pair"


class Collaborator(TenantModel):
    collaboration = models.ForeignKey(
        CollaborationSession, models.PROTECT, related_name="collaborators"
    )
    session = models.OneToOneField(Session, models.PROTECT, related_name="collaborator")
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="+")

    mode = models.CharField(max_length=20, choices=Mode, default=Mode.COLLABORATIVE)
    mode_is_fixed = models.BooleanField(default=False, help_text="By the agent that spawned it.")
    partner = models.ForeignKey("self", models.PROTECT, null=True, blank=True, related_name="+")

    awaits = models.JSONField(default=list, blank=True, help_text="The targets that it waits for.")
    awaits_until = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.agent.name

    @property
    def label(self) -> str:
        return f"session:{self.session_id}"
