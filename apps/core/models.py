from typing import Any
from uuid import uuid4

import pgtrigger
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import timezone

from apps.core.tenancy import current_org_id


class Record(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        abstract = True


class OrgScoped(Record):
    """A table under row-level security, whose references cannot cross orgs."""

    org_id: Any

    class Meta:
        abstract = True

    def clean(self) -> None:
        for field in self.org_scoped_references():
            target = getattr(self, field.name, None)
            if target is not None and target.org_id not in (None, self.org_id):
                raise ValidationError(f"The {field.verbose_name} belongs to another organisation.")

    @classmethod
    def org_scoped_references(cls) -> list[Any]:
        return [
            field
            for field in cls._meta.fields
            if isinstance(field.related_model, type) and issubclass(field.related_model, OrgScoped)
        ]


class TenantModel(OrgScoped):
    """A row that belongs to one org: by default, the current one."""

    org = models.ForeignKey("orgs.Org", models.PROTECT, default=current_org_id, related_name="+")

    class Meta:
        abstract = True


class SharedModel(OrgScoped):
    """A row of one org, or a system row that every org may read and none may write."""

    org = models.ForeignKey(
        "orgs.Org",
        models.PROTECT,
        null=True,
        blank=True,
        default=current_org_id,
        related_name="+",
        help_text="Empty for a system row, which every organisation can use.",
    )

    class Meta:
        abstract = True


def append_only() -> pgtrigger.Trigger:
    return pgtrigger.Protect(name="append_only", operation=pgtrigger.Update | pgtrigger.Delete)


class OutboxEvent(TenantModel):
    """News that was committed and has not yet been handled."""

    type = models.CharField(max_length=100)
    payload = models.JSONField()
    due_at = models.DateTimeField(db_index=True)
    failures = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return self.type
