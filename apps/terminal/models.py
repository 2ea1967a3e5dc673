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
