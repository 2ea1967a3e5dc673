from decimal import Decimal

from django.core.validators import MinValueValidator
from django.db import models

from apps.core.models import TenantModel, append_only
from apps.orgs.models import Member
from apps.projects.models import Environment, Project
from apps.workflows.language.compiler import graph_of
from apps.workflows.language.graph import Graph

DEFAULT_BUDGET_USD = Decimal(5)


class Workflow(TenantModel):
    project = models.ForeignKey(Project, models.PROTECT, related_name="workflows")
    name = models.CharField(max_length=100, help_text="The metadata.name of its revisions.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "name"], name="one_workflow_per_name")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def latest(self) -> "Revision":
        return self.revisions.latest("number")


class Revision(TenantModel):
    """A workflow's text, exactly as it was saved. One given with a run has no workflow."""

    name = models.CharField(max_length=100)
    source = models.TextField()
    digest = models.CharField(max_length=64)
    workflow = models.ForeignKey(
        Workflow, models.PROTECT, null=True, blank=True, related_name="revisions"
    )
    number = models.PositiveIntegerField(null=True, blank=True)
    note = models.CharField(max_length=300, blank=True)
    author = models.ForeignKey(Member, models.PROTECT, null=True, blank=True, related_name="+")

    class Meta:
        verbose_name = "workflow revision"
        constraints = [
            models.UniqueConstraint(
                fields=["org", "digest"], condition=models.Q(workflow=None), name="one_per_digest"
            ),
            models.UniqueConstraint(fields=["workflow", "number"], name="one_revision_per_number"),
        ]
        triggers = [append_only()]

    def __str__(self) -> str:
        return f"{self.name}@{self.number}" if self.number else f"{self.name} {self.digest[:8]}"

    @property
    def graph(self) -> Graph:
        return graph_of(self.source)


class Deployment(TenantModel):
    """The revision of a workflow that an environment runs."""

    workflow = models.ForeignKey(Workflow, models.PROTECT, related_name="deployments")
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="deployments")
    revision = models.ForeignKey(Revision, models.PROTECT, related_name="deployments")
    deployed_by = models.ForeignKey(
        Member, models.PROTECT, related_name="+", help_text="Its triggers start runs as them."
    )
    is_active = models.BooleanField(default=True)
    budget_usd = models.DecimalField(
        max_digits=14,
        decimal_places=6,
        default=DEFAULT_BUDGET_USD,
        validators=[MinValueValidator(0)],
        help_text="Of each run that a trigger starts.",
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["workflow", "environment"], name="one_deployment")
        ]

    def __str__(self) -> str:
        return f"{self.revision} in {self.environment}"
