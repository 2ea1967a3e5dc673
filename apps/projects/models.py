from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator
from django.db import models
from pydantic import TypeAdapter

from apps.core.models import TenantModel
from apps.core.validation import check_shape
from apps.orgs.models import Member
from apps.runner.protocol import MAX_COMMAND_CHARACTERS, Toolchain

DEFAULT_ENVIRONMENT = "default"

toolchain_shape = TypeAdapter(Toolchain)
_fits_a_command_line = MaxLengthValidator(MAX_COMMAND_CHARACTERS)


def validate_toolchain(value: Any) -> None:
    check_shape(toolchain_shape, value)


class Project(TenantModel):
    name = models.CharField(max_length=200)
    slug = models.SlugField(max_length=80)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "slug"], name="one_project_per_slug")]

    def __str__(self) -> str:
        return self.slug


class Role(models.TextChoices):
    """From least to most. Each role may do all that the ones before it may."""

    VIEWER = "viewer"
    MEMBER = "member"
    ADMIN = "admin"
    OWNER = "owner"


class ProjectMember(TenantModel):
    project = models.ForeignKey(Project, models.PROTECT, related_name="members")
    member = models.ForeignKey(Member, models.PROTECT, related_name="project_roles")
    role = models.CharField(max_length=10, choices=Role, default=Role.MEMBER)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "member"], name="one_role")]

    def __str__(self) -> str:
        return f"{self.member} in {self.project}"


class Environment(TenantModel):
    """What `project.repo` and `project.tracker` mean for a run, and how its code is tested."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="environments")
    name = models.SlugField(default=DEFAULT_ENVIRONMENT)
    repository = models.ForeignKey(
        "repos.Repository", models.PROTECT, null=True, blank=True, related_name="+"
    )
    base_branch = models.CharField(
        max_length=255, blank=True, help_text="Empty follows the repository's default branch."
    )
    tracker = models.ForeignKey(
        "tickets.Tracker", models.PROTECT, null=True, blank=True, related_name="+"
    )
    setup_command = models.TextField(blank=True, validators=[_fits_a_command_line])
    test_command = models.TextField(blank=True, validators=[_fits_a_command_line])
    toolchain = models.JSONField(
        default=dict,
        blank=True,
        validators=[validate_toolchain],
        help_text="What the sandbox borrows from the host. Only an operator can change it.",
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], name="one_environment_per_name")
        ]

    def __str__(self) -> str:
        return f"{self.project}/{self.name}"

    @property
    def provisions(self) -> dict[str, Any]:
        """What a run copies. See `provisions.py`."""
        return {}

    def clean(self) -> None:
        super().clean()
        for bound in (self.repository, self.tracker):
            if bound is not None and bound.project_id != self.project_id:
                raise ValidationError(f"{bound} belongs to another project.")
