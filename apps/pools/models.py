from django.db import models

from apps.core.models import SharedModel, TenantModel

DEFAULT_POOL = "local"
UNSANDBOXED_POOL = "unsandboxed"


class Pool(SharedModel):
    """Sessions run in system pools. An org's row only limits its share of the one of that name."""

    name = models.SlugField()
    provider = models.CharField(max_length=30)
    capacity = models.PositiveIntegerField(help_text="Sessions at once. Zero holds them all back.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["org", "name"], name="one_pool_per_name", nulls_distinct=False
            )
        ]

    def __str__(self) -> str:
        return self.name


class WorkArea(TenantModel):
    """A clone, a home and a spool, on one host."""

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="work_areas")
    host = models.CharField(max_length=255)
    remove_after = models.DateTimeField(null=True, blank=True, help_text="Empty while in use.")
    removed_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["remove_after"], condition=models.Q(removed_at=None), name="areas_on_disk"
            )
        ]

    def __str__(self) -> str:
        return str(self.id)
