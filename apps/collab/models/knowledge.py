from django.db import models

from apps.collab.models.groups import CollaborationSession, Collaborator
from apps.collab.world import WorldModel
from apps.core.models import TenantModel
from apps.core.text import one_line
from apps.repos.models import Repository


class Replica(TenantModel):
    """One agent's copy of the world model. Only that agent's calls write it."""

    holder = models.OneToOneField(Collaborator, models.PROTECT, related_name="replica")
    state = models.JSONField(default=dict, blank=True)
    read = models.JSONField(default=dict, blank=True, help_text="Each author's last post shown.")

    def __str__(self) -> str:
        return f"Replica of {self.holder}"

    @property
    def world(self) -> WorldModel:
        return WorldModel.model_validate(self.state)

    @world.setter
    def world(self, world: WorldModel) -> None:
        self.state = world.model_dump(mode="json")


class Precedent(TenantModel):
    """A decision that outlives its group. Together they are a repository's Collective Brain."""

    class Source(models.TextChoices):
        FORUM = "forum"
        ORACLE = "oracle"
        PERSON = "person"

    repository = models.ForeignKey(Repository, models.PROTECT, related_name="+")
    collaboration = models.ForeignKey(
        CollaborationSession, models.PROTECT, related_name="precedents"
    )
    target = models.TextField(blank=True, help_text="Empty if it is about no one thing.")
    question = models.TextField()
    decision = models.TextField()
    source = models.CharField(max_length=10, choices=Source)

    def __str__(self) -> str:
        return one_line(self.question, 60)
