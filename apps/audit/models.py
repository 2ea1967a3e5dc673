from typing import Any

import pgtrigger
from django.db import models
from django.db.models.fields.json import KT
from django.db.models.functions import Coalesce

from apps.core.models import TenantModel, append_only
from apps.core.sealed import SealedField

SUBJECTS = ("run", "session", "decision", "pull_request", "ticket", "agent", "budget")
"""An entry is about the first of these that its data names."""


def _never_emptied() -> pgtrigger.Trigger:
    """TRUNCATE fires no row's trigger."""
    return pgtrigger.Trigger(
        name="never_emptied",
        level=pgtrigger.Statement,
        when=pgtrigger.Before,
        operation=pgtrigger.Truncate,
        func="RAISE EXCEPTION 'Cannot truncate % table', TG_TABLE_NAME;",
    )


class SigningKey(TenantModel):
    key_id = models.CharField(max_length=64, unique=True)
    public_key = models.BinaryField()
    encrypted_private_key = SealedField(help_text="Erased when the key is retired.")
    first_seq = models.PositiveBigIntegerField("first entry", default=1, db_default=1)

    def __str__(self) -> str:
        return self.key_id

    @property
    def is_retired(self) -> bool:
        return not self.encrypted_private_key


class Entry(TenantModel):
    seq = models.PositiveBigIntegerField()
    time = models.CharField(max_length=32, help_text="Kept as the text that was signed.")
    type = models.CharField(max_length=100)
    actor = models.CharField(max_length=100)
    data = models.JSONField()
    prev = models.CharField(max_length=64)
    key_id = models.CharField(max_length=64)
    hash = models.CharField(max_length=64)
    sig = models.CharField(max_length=100)
    # A column, since under a row policy PostgreSQL uses no index for a look inside JSON.
    subject = models.GeneratedField(
        expression=Coalesce(*(KT(f"data__{name}") for name in SUBJECTS)),
        output_field=models.TextField(),
        db_persist=True,
    )

    class Meta:
        verbose_name_plural = "entries"
        constraints = [models.UniqueConstraint(fields=["org", "seq"], name="one_entry_per_seq")]
        indexes = [
            models.Index(fields=["org", name, "seq"], name=f"entries_by_{name}")
            for name in ("type", "actor", "subject", "time")
        ]
        triggers = [append_only(), _never_emptied()]

    def __str__(self) -> str:
        return f"{self.seq} {self.type}"

    def as_exported(self) -> dict[str, Any]:
        names = ("seq", "time", "type", "actor", "data", "prev", "key_id", "hash", "sig")
        return {"org": str(self.org_id)} | {name: getattr(self, name) for name in names}


class Checkpoint(TenantModel):
    """A signed statement of the chain's length, and of the root of its Merkle tree."""

    size = models.PositiveBigIntegerField("entries")
    note = models.TextField(help_text="Kept as the text that was signed.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["org", "size"], name="one_checkpoint_per_size")
        ]
        triggers = [append_only(), _never_emptied()]

    def __str__(self) -> str:
        return f"Checkpoint of {self.size} entries"


class Subtree(TenantModel):
    """The root over the `size` entries that end at `last_seq`."""

    last_seq = models.PositiveBigIntegerField()
    size = models.PositiveBigIntegerField()
    hash = models.BinaryField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["org", "last_seq", "size"], name="one_root_per_subtree")
        ]
        triggers = [append_only(), _never_emptied()]

    def __str__(self) -> str:
        return f"{self.size} entries up to {self.last_seq}"
