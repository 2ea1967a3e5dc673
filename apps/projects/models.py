from typing import Any

from django.apps import apps
from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator
from django.db import models
from pydantic import TypeAdapter

from apps.core.models import TenantModel
from apps.core.text import one_line, storable
from apps.core.validation import check_shape
from apps.orgs.models import Member
from apps.projects.declaration import Declaration
from apps.runner.protocol import MAX_COMMAND_CHARACTERS, Toolchain

DEFAULT_ENVIRONMENT = "default"

toolchain_shape = TypeAdapter(Toolchain)
_declaration_shape = TypeAdapter(Declaration)
_fits_a_command_line = MaxLengthValidator(MAX_COMMAND_CHARACTERS)


def validate_toolchain(value: Any) -> None:
    check_shape(toolchain_shape, value)


def validate_pool_names(names: object) -> None:
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise ValidationError("Give a list of pools' names.")
    known = apps.get_model("pools.Pool").objects.filter(name__in=map(storable, names))
    if unknown := set(names).difference(known.values_list("name", flat=True)):
        said = f"There is no pool named {one_line(min(unknown), 60)!r}."
        raise ValidationError(f"{said} See `rensei pools list`.")


class Project(TenantModel):
    name = models.CharField(max_length=200)
    slug = models.SlugField(max_length=80)
    concurrency = models.PositiveIntegerField(
        null=True, blank=True, help_text="The runs that may be at work at once. Empty for any."
    )
    sessions_per_ticket = models.PositiveIntegerField(
        default=60,
        null=True,
        blank=True,
        help_text="The agent sessions that one ticket can use, over all its runs. Empty for any.",
    )
    pools = models.JSONField(
        "preferred pools",
        default=list,
        db_default=[],
        blank=True,
        validators=[validate_pool_names],
        help_text='Tried first, in this order, such as ["office", "cluster"].',
    )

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
    suites = models.JSONField(
        default=list,
        blank=True,
        help_text="Tests for parts of the repository. Each has a name, paths and a command.",
    )
    toolchain = models.JSONField(
        default=dict,
        blank=True,
        validators=[validate_toolchain],
        help_text="What the sandbox borrows from the host. Only an operator can change it.",
    )
    variables = models.JSONField(
        default=dict, blank=True, help_text='For set-up, agents and tests: {"MODE": "test"}.'
    )
    test_secrets = models.JSONField(
        default=dict, blank=True, help_text='For the test gate alone: {"VARIABLE": "secret-name"}.'
    )
    services = models.JSONField(
        default=list,
        blank=True,
        help_text='Each is {"name": "postgres"}, {"name": "redis"}, or a name, command and ready.',
    )
    registries = models.JSONField(
        default=list,
        blank=True,
        help_text="What set-up may reach. Each has a url, and may have a secret and a username.",
    )
    hosts = models.JSONField(
        default=list, blank=True, help_text="Each host:port that agents and tests may reach too."
    )
    private_addresses = models.JSONField(
        default=list,
        blank=True,
        help_text="Each host:port or network that may be private. Only an operator can change it.",
    )
    lock_files = models.JSONField(
        default=list, blank=True, help_text="Set-up is cached for as long as these stay the same."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], name="one_environment_per_name")
        ]

    def __str__(self) -> str:
        return f"{self.project}/{self.name}"

    @property
    def declaration(self) -> Declaration:
        return check_shape(_declaration_shape, self._declared())

    def _declared(self) -> dict[str, Any]:
        """A field that was emptied in the admin holds None."""
        return {name: value for name in Declaration.model_fields if (value := getattr(self, name))}

    @property
    def provisions(self) -> dict[str, Any]:
        """What a run copies. See `provisions.py`."""
        return {"environment": str(self.id), "declared": self.declaration.model_dump()}

    def clean(self) -> None:
        super().clean()
        declared = self.declaration.model_dump(exclude_defaults=True)
        for name, field in Declaration.model_fields.items():
            setattr(self, name, declared.get(name, field.get_default()))
        for bound in (self.repository, self.tracker):
            if bound is not None and bound.project_id != self.project_id:
                raise ValidationError(f"{bound} belongs to another project.")
