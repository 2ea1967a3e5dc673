from typing import Any

from django.core.exceptions import ValidationError
from django.db import models

from apps.core.models import TenantModel, append_only
from apps.orgs.models import User
from apps.policy.layers import PRESETS, Layer
from apps.policy.mistakes import mistakes_in
from apps.projects.models import Project


def validate_policy(text: str, *, for_a_project: bool = False) -> None:
    if mistakes := mistakes_in(text, for_a_project=for_a_project):
        raise ValidationError(" ".join(map(str, mistakes[:5])))


def validate_presets(names: Any) -> None:
    if not (isinstance(names, list) and all(name in list(PRESETS) for name in names)):
        raise ValidationError(f"Give a list of any of these: {', '.join(PRESETS)}.")


def layer_from(text: str, presets: list[str] | None, number: int) -> Layer:
    """A revision from before there were presets has none."""
    return Layer(text, tuple(presets or ()), number)


class PolicyRevision(TenantModel):
    """An org's own Cedar, or a project's. The latest revision of each is in force."""

    project = models.ForeignKey(
        Project,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="Empty for the whole org. A project's policy can only forbid.",
    )
    number = models.PositiveIntegerField(default=1, editable=False)
    text = models.TextField(blank=True)
    presets = models.JSONField(
        null=True,
        blank=True,
        validators=[validate_presets],
        help_text="A list of names. If left out, they stay as they are.",
    )
    author = models.ForeignKey(
        User, models.PROTECT, null=True, blank=True, editable=False, related_name="+"
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["org", "project", "number"], nulls_distinct=False, name="one_policy_number"
            )
        ]
        triggers = [append_only()]

    def __str__(self) -> str:
        return f"Revision {self.number}"

    @property
    def layer(self) -> Layer:
        return layer_from(self.text, self.presets, self.number)

    def clean(self) -> None:
        super().clean()
        try:
            validate_policy(self.text, for_a_project=self.project_id is not None)
        except ValidationError as error:
            raise ValidationError({"text": error}) from None


class Halt(TenantModel):
    """One use of the stop switch. Until it is lifted, nothing in the org runs."""

    reason = models.CharField(max_length=500, blank=True)
    by = models.ForeignKey(User, models.PROTECT, related_name="+")
    lifted_at = models.DateTimeField(null=True, blank=True)
    lifted_by = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["org"], condition=models.Q(lifted_at=None), name="one_halt_in_force"
            )
        ]

    def __str__(self) -> str:
        return f"{self.by.username} stopped all agents. {self.reason}".strip()
