from datetime import timedelta

from django.db import models
from django.utils import timezone

from apps.core import crypto
from apps.core.models import SharedModel, TenantModel
from apps.core.sealed import SealedField
from apps.runner.protocol import Limits

DEFAULT_POOL = "local"
UNSANDBOXED_POOL = "unsandboxed"
AWAY_AFTER = timedelta(seconds=15)
"""Three of a daemon's polls."""


class Pool(SharedModel):
    """Where sessions run: a system pool, an org's own, or an org's share of a system pool."""

    name = models.SlugField()
    provider = models.CharField(max_length=30)
    is_share = models.BooleanField(
        default=False,
        db_default=False,
        editable=False,
        help_text="It only limits the org's use of the system pool of this name.",
    )
    capacity = models.PositiveIntegerField(help_text="Sessions at once. Zero holds them all back.")
    capacity_per_org = models.PositiveIntegerField(
        null=True, blank=True, help_text="The most that any one org may use. Empty for all of it."
    )
    memory_mb = models.PositiveIntegerField(
        "memory (MiB)", default=8192, db_default=8192, help_text="For a session. Zero for any."
    )
    processes = models.PositiveIntegerField(
        default=1024, db_default=1024, help_text="For a session. Zero for any."
    )
    disk_mb = models.PositiveIntegerField(
        "disk (MiB)", default=20480, db_default=20480, help_text="For a session. Zero for any."
    )
    options = models.JSONField(default=dict, db_default={}, blank=True, help_text="Its provider's.")
    encrypted_credential = SealedField(blank=True, db_default="", editable=False)
    obstacle = models.TextField(blank=True, db_default="", editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["org", "name"], name="one_pool_per_name", nulls_distinct=False
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def limits(self) -> Limits:
        return Limits(self.memory_mb, self.processes, self.disk_mb)

    @property
    def credential(self) -> str:
        """What its provider signs in with, if anything."""
        sealed = self.encrypted_credential
        return sealed and crypto.decrypt(sealed, bound_to=self.id).decode()

    @credential.setter
    def credential(self, text: str) -> None:
        self.encrypted_credential = text and crypto.encrypt(text.encode(), bound_to=self.id)


class Machine(TenantModel):
    """A host on which a daemon runs one org's sessions."""

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="machines")
    name = models.SlugField()
    enrolment_token_hash = models.CharField(max_length=64, db_index=True, editable=False)
    token_hash = models.CharField(max_length=64, blank=True, db_index=True, editable=False)
    enrolled_at = models.DateTimeField(null=True, blank=True, editable=False)
    seen_at = models.DateTimeField("last seen", null=True, blank=True, editable=False)
    revoked_at = models.DateTimeField(null=True, blank=True, editable=False)
    is_draining = models.BooleanField(default=False, editable=False)

    # What its daemon last said of it.
    hostname = models.CharField(max_length=255, blank=True, editable=False)
    version = models.CharField(max_length=40, blank=True, editable=False)
    capacity = models.PositiveIntegerField(default=0, editable=False)
    harnesses = models.JSONField(default=list, blank=True, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["org", "name"],
                condition=models.Q(revoked_at=None),
                name="one_machine_per_name",
                violation_error_message="A machine has that name. Revoke it, or choose another.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        if not self.enrolled_at:
            return "enrolling"
        if not self.seen_at or timezone.now() - self.seen_at > AWAY_AFTER:
            return "away"
        return "draining" if self.is_draining else "ready"


class WorkArea(TenantModel):
    """A clone, a home and a spool, on one host."""

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="work_areas")
    host = models.CharField(max_length=255)
    starts = models.PositiveSmallIntegerField(
        default=1, db_default=1, help_text="Its session's runner, and each that came to save it."
    )
    remove_after = models.DateTimeField(null=True, blank=True, help_text="Empty while in use.")
    removed_at = models.DateTimeField(null=True, blank=True)

    machine = models.ForeignKey(Machine, models.PROTECT, null=True, blank=True, related_name="+")
    encrypted_job = SealedField(blank=True, db_default="", help_text="Until its daemon has it.")
    was_started = models.BooleanField(default=False, db_default=False)
    must_stop = models.BooleanField(default=False, db_default=False)
    has_stopped = models.BooleanField(default=False, db_default=False)

    save_after = models.DateTimeField(
        null=True, blank=True, help_text="Set for as long as it holds work that is nowhere else."
    )
    salvage_token_hash = models.CharField(max_length=64, blank=True, db_default="", editable=False)
    saved_sha = models.CharField(max_length=64, blank=True, db_default="")
    problem = models.TextField(blank=True, db_default="", help_text="Why its work is not saved.")

    class Meta:
        indexes = [
            models.Index(
                fields=["remove_after"], condition=models.Q(removed_at=None), name="areas_on_disk"
            )
        ]

    def __str__(self) -> str:
        return str(self.id)
