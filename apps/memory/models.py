from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVectorField
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.urls import reverse
from django.utils import timezone
from pgvector.django import BitField, HalfVectorField

from apps.core.models import TenantModel, append_only
from apps.memory.embedder import DIMENSIONS
from apps.orgs.models import Member
from apps.projects.models import Project
from apps.repos.models import Repository
from apps.tickets.models import Ticket

MAX_TEXT_CHARACTERS = 600
MAX_CITED = 5


class Kind(models.TextChoices):
    CONVENTION = "convention"
    PREFERENCE = "preference"
    DECISION = "decision"
    FRAGILE = "fragile"
    FAILED_APPROACH = "failed_approach"


class Source(models.TextChoices):
    """Whose words they are."""

    PERSON = "person", "a person"
    RULE = "rule", "the test gate"
    MODEL = "model", "a model"
    AGENT = "agent", "an agent"


class MemorySettings(TenantModel):
    """A project that has no row has the defaults."""

    project = models.OneToOneField(Project, models.PROTECT, related_name="+")
    is_on = models.BooleanField(default=True, help_text="If off, nothing is learnt or recalled.")
    budget_tokens = models.PositiveIntegerField(
        default=800,
        validators=[MinValueValidator(200), MaxValueValidator(8000)],
        help_text="The most that the notes add to a prompt.",
    )
    profile = models.CharField(
        max_length=400, blank=True, help_text="A profile or a tier, to read each session that ends."
    )
    holdout_percent = models.PositiveSmallIntegerField(
        default=0,
        validators=[MaxValueValidator(50)],
        help_text="The share of new tickets that run without memory, to measure it against.",
    )

    class Meta:
        verbose_name = verbose_name_plural = "memory settings"

    def __str__(self) -> str:
        return f"Memory of {self.project}"


class Observation(TenantModel):
    project = models.ForeignKey(Project, models.PROTECT, related_name="+")
    kind = models.CharField(max_length=20, choices=Kind, default=Kind.CONVENTION)
    source = models.CharField(max_length=10, choices=Source, default=Source.PERSON)
    text = models.TextField()
    about = models.CharField(max_length=200, blank=True, help_text="The title of its first ticket.")
    run_id = models.UUIDField(null=True, blank=True, help_text="The run that it was first seen in.")
    author = models.ForeignKey(Member, models.PROTECT, null=True, blank=True, related_name="+")

    repository = models.ForeignKey(
        Repository, models.PROTECT, null=True, blank=True, related_name="+"
    )
    paths = models.JSONField(default=list, blank=True)
    entities = models.JSONField(default=list, blank=True, help_text="Names in those files.")
    gone_since = models.DateTimeField(
        null=True, blank=True, help_text="When its code was first missed."
    )

    is_pinned = models.BooleanField(default=False, help_text="Every session is given it.")
    is_unmerged = models.BooleanField(default=False, help_text="No work that it came from merged.")
    times_seen = models.PositiveIntegerField(default=1)
    updated_at = models.DateTimeField(default=timezone.now)

    terms = SearchVectorField(null=True, blank=True, editable=False)
    is_embedded = models.BooleanField(default=False, editable=False)

    class Meta:
        indexes = [
            GinIndex(fields=["terms"], fastupdate=False, name="observations_by_term"),
            models.Index(fields=["project", "created_at"], name="observations_in_order"),
            models.Index(
                fields=["project"], condition=models.Q(is_pinned=True), name="pinned_observations"
            ),
            models.Index(
                fields=["org", "project"],
                condition=models.Q(is_embedded=False),
                name="observations_to_embed",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.id.hex[:8]}"

    def get_absolute_url(self) -> str:
        return reverse("observation", args=[self.id])

    @property
    def passage(self) -> str:
        """All that it can be found by."""
        return "\n".join(filter(None, [self.text, self.about, *self.paths]))


class Citation(TenantModel):
    """One occasion on which something was observed. It outlives a deletion, which so holds."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="+")
    observation = models.ForeignKey(
        Observation, models.SET_NULL, null=True, blank=True, related_name="citations"
    )
    occasion = models.UUIDField(help_text="The session, the gate or the vote.")
    fingerprint = models.CharField(max_length=64, editable=False)
    session_id = models.UUIDField(null=True, blank=True, db_index=True)
    run_id = models.UUIDField(null=True, blank=True, db_index=True)

    class Meta:
        ordering = ["created_at"]
        constraints = [
            models.UniqueConstraint(
                fields=["project", "fingerprint", "occasion"], name="cited_once_per_occasion"
            )
        ]

    def __str__(self) -> str:
        return str(self.occasion)


class Embedding(TenantModel):
    """Apart from its observation, so that a text search reads narrow rows."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="+", db_index=False)
    observation = models.OneToOneField(Observation, models.CASCADE, related_name="+")
    vector = HalfVectorField(dimensions=DIMENSIONS)
    signs = models.GeneratedField(
        expression=models.Func("vector", function="binary_quantize", output_field=BitField()),
        output_field=BitField(length=DIMENSIONS),
        db_persist=True,
    )

    class Meta:
        indexes = [
            models.Index(
                fields=["project"], include=["org", "observation", "signs"], name="signs_to_scan"
            )
        ]

    def __str__(self) -> str:
        return str(self.observation_id)


class Recollection(TenantModel):
    """What one session was given, at its start or when it asked."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="+")
    session_id = models.UUIDField(db_index=True)
    query = models.TextField(blank=True, help_text="Empty at the session's start.")
    observations = models.JSONField(default=list, blank=True, help_text="Their ids, in order.")
    tokens = models.PositiveIntegerField(default=0, help_text="An estimate.")
    denied = models.PositiveIntegerField(default=0, help_text="How many the policy kept back.")
    used_vectors = models.BooleanField(default=False)
    is_held_out = models.BooleanField(default=False)

    class Meta:
        triggers = [append_only()]

    def __str__(self) -> str:
        return f"{len(self.observations)} for {self.session_id}"


class Trial(TenantModel):
    """The lot that a ticket drew while its project had a holdout."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="+")
    ticket = models.OneToOneField(Ticket, models.PROTECT, related_name="memory_trial")
    percent = models.PositiveSmallIntegerField(help_text="Its chance of being held out.")
    is_held_out = models.BooleanField(default=False)

    class Meta:
        verbose_name = "holdout trial"
        triggers = [append_only()]

    def __str__(self) -> str:
        return "Without memory" if self.is_held_out else "With memory"
