from django.db import models
from django.urls import reverse

from apps.collab.models.groups import CollaborationSession, Collaborator
from apps.core.models import TenantModel
from apps.core.text import one_line
from apps.orgs.models import Member
from apps.swarm.models import Agent


class Consultation(TenantModel):
    """A question for the Oracle, or if that cannot decide, for a person."""

    class State(models.TextChoices):
        WITH_THE_ORACLE = "with_the_oracle"
        WITH_A_PERSON = "with_a_person"
        ANSWERED = "answered"

    collaboration = models.ForeignKey(
        CollaborationSession, models.PROTECT, related_name="consultations"
    )
    asker = models.ForeignKey(Collaborator, models.PROTECT, related_name="consultations")
    target = models.TextField(blank=True)
    question = models.TextField()
    context = models.TextField(blank=True)

    state = models.CharField(max_length=20, choices=State, default=State.WITH_THE_ORACLE)
    oracle = models.ForeignKey(Agent, models.PROTECT, null=True, blank=True, related_name="+")
    undecided_because = models.TextField(blank=True)
    answer = models.TextField(blank=True)
    answered_by = models.ForeignKey(Member, models.PROTECT, null=True, blank=True, related_name="+")

    def __str__(self) -> str:
        return one_line(self.question, 60)

    def get_absolute_url(self) -> str:
        return reverse("pod", args=[self.collaboration_id])
