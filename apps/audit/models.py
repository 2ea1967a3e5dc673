from typing import Any

from django.db import models

from apps.core.models import TenantModel, append_only


class SigningKey(TenantModel):
    key_id = models.CharField(max_length=64, unique=True)
    public_key = models.BinaryField()
    encrypted_private_key = models.TextField()

    def __str__(self) -> str:
        return self.key_id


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

    class Meta:
        verbose_name_plural = "entries"
        constraints = [models.UniqueConstraint(fields=["org", "seq"], name="one_entry_per_seq")]
        triggers = [append_only()]

    def __str__(self) -> str:
        return f"{self.seq} {self.type}"

    def as_exported(self) -> dict[str, Any]:
        names = ("seq", "time", "type", "actor", "data", "prev", "key_id", "hash", "sig")
        return {"org": str(self.org_id)} | {name: getattr(self, name) for name in names}
