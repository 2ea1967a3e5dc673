from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator
from django.db import models

from apps.core.models import TenantModel, append_only
from apps.policy.judge import mistakes_in

MAX_POLICY_CHARACTERS = 100_000


def validate_policy(text: str) -> None:
    MaxLengthValidator(MAX_POLICY_CHARACTERS)(text)
    if mistakes := mistakes_in(text.removeprefix("\ufeff")):
        raise ValidationError(" ".join(mistakes[:5]))


class PolicyRevision(TenantModel):
    """An org's own Cedar. The latest revision is in force, together with the baseline."""

    number = models.PositiveIntegerField(default=1, editable=False)
    text = models.TextField(blank=True, validators=[validate_policy])

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "number"], name="one_policy_number")]
        triggers = [append_only()]

    def __str__(self) -> str:
        return f"Revision {self.number}"
