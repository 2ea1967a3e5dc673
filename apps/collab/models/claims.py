from functools import cached_property

from django.db import models

from apps.collab.models.groups import CollaborationSession, Collaborator
from apps.collab.targets import Target
from apps.core.models import TenantModel, append_only


class Claim(TenantModel):
    """One agent's exclusive hold on a target. The claims of one intent share a token."""

    class Ending(models.TextChoices):
        COMPLETED = "completed"
        RELEASED = "released"
        EXPIRED = "expired"
        ABANDONED = "abandoned"

    UNFINISHED = ("", Ending.EXPIRED)
    """The holder of one that has only run out may still be at it."""

    collaboration = models.ForeignKey(CollaborationSession, models.PROTECT, related_name="claims")
    holder = models.ForeignKey(Collaborator, models.PROTECT, related_name="claims")
    target = models.TextField()
    purpose = models.CharField(max_length=200, blank=True)
    token = models.PositiveIntegerField(help_text="Higher than that of every earlier intent.")
    creates = models.BooleanField(default=False, help_text="Its holder means to create it.")
    opened = models.BooleanField(default=False, help_text="For a harness's own edit tool.")
    ttl_seconds = models.PositiveIntegerField()
    expires_at = models.DateTimeField()
    ending = models.CharField(max_length=10, choices=Ending, blank=True)
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["collaboration"], condition=models.Q(ended_at=None), name="open_claims"
            )
        ]

    def __str__(self) -> str:
        return self.target

    @property
    def is_given_up(self) -> bool:
        return self.ending not in self.UNFINISHED

    @cached_property
    def on(self) -> Target:
        return Target.parse(self.target)


class Signal(TenantModel):
    """Word that a target has been created, and is ready to be built on."""

    collaboration = models.ForeignKey(CollaborationSession, models.PROTECT, related_name="signals")
    author = models.ForeignKey(Collaborator, models.PROTECT, related_name="+")
    target = models.TextField()

    class Meta:
        triggers = [append_only()]

    def __str__(self) -> str:
        return self.target
