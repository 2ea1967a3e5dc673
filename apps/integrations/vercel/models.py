from django.db import models

from apps.core.models import TenantModel
from apps.workflows.models import Run


class DeploymentRun(TenantModel):
    """The one run that a deployment started."""

    deployment = models.CharField(max_length=100)
    generation = models.PositiveSmallIntegerField(
        help_text="1, or one more than that of the run whose merge was deployed."
    )
    run = models.OneToOneField(Run, models.PROTECT, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["org", "deployment"], name="one_deployment_run")
        ]

    def __str__(self) -> str:
        return self.deployment
