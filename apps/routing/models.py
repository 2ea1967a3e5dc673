from datetime import datetime
from enum import StrEnum

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from pydantic import BaseModel, TypeAdapter, computed_field

from apps.core.models import SharedModel, TenantModel, append_only
from apps.profiles.arms import Arm, OutsideArm
from apps.projects.models import Project
from apps.routing.beliefs import Belief
from apps.routing.ranking import Ranking

STAGES = ("intent", "permission", "viability")


class Exclusion(StrEnum):
    NO_PROFILE = "no_profile"
    UNKNOWN_PROFILE = "unknown_profile"
    PROFILE_INACTIVE = "profile_inactive"
    NO_CREDENTIAL = "no_credential"
    NO_COMMON_WIRE = "no_common_wire"
    SUBSCRIPTION_TERMS = "subscription_terms"
    PAUSED = "paused"
    NO_COMMAND = "no_command"
    PLUGINS_UNSUPPORTED = "plugins_unsupported"
    NO_TERMINAL = "no_terminal"
    PROVIDER_FAILED = "provider_failed"
    CRASHING = "crashing"
    NOT_INSTALLED = "not_installed"
    POLICY = "policy"

    @property
    def stage(self) -> str:
        if self in (Exclusion.NO_PROFILE, Exclusion.UNKNOWN_PROFILE, Exclusion.NO_COMMAND):
            return "intent"
        if self in (Exclusion.POLICY, Exclusion.SUBSCRIPTION_TERMS):
            return "permission"
        return "viability"


class Candidate(BaseModel):
    arm: Arm | OutsideArm
    excluded: Exclusion | None = None
    paused_until: datetime | None = None
    """Set if nothing but a pause on its credential stands in its way."""
    key: str = ""
    """Its harness with its provider's model. Set if it is usable."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def stage(self) -> str | None:
        return self.excluded.stage if self.excluded else None

    def __str__(self) -> str:
        name = " on ".join(filter(None, [self.arm.harness, self.arm.profile]))
        return f"{name}: {self.excluded}"


candidate_list = TypeAdapter(list[Candidate])


class Mode(models.TextChoices):
    SHADOW = "shadow"
    LIVE = "live"


class Decision(TenantModel):
    class Basis(models.TextChoices):
        PINNED = "pinned", "There was nothing to rank"
        SHADOW = "shadow", "The first usable arm, in shadow mode"
        KILLED = "killed", "The first usable arm, since the kill switch was on"
        LIVE = "live", "Drawn by the live ranking"

    project = models.ForeignKey(Project, models.PROTECT, related_name="+")
    work_type = models.CharField(max_length=20)
    scope = models.CharField(max_length=10, help_text="The scope whose arms these are.")
    candidates = models.JSONField()
    chosen = models.PositiveSmallIntegerField(help_text="An index into the candidates.")
    policy_hash = models.CharField(max_length=64)
    arm_key = models.TextField(blank=True, db_default="", help_text="The chosen arm's.")
    basis = models.CharField(
        max_length=10, choices=Basis, blank=True, db_default="", help_text="Empty in old records."
    )
    ranking = models.JSONField(null=True, blank=True)
    propensity = models.FloatField(db_default=1, help_text="The chance that the choice had.")

    class Meta:
        verbose_name = "routing decision"
        indexes = [models.Index(fields=["org", "created_at", "id"], name="decisions_in_order")]
        triggers = [append_only()]

    def __str__(self) -> str:
        return f"{self.work_type} on {self.arm.profile or self.arm.harness}"

    @property
    def arm(self) -> Arm:
        return candidate_list.validate_python(self.candidates)[self.chosen].arm

    @property
    def has_a_spare_arm(self) -> bool:
        candidates = candidate_list.validate_python(self.candidates)
        return sum(not candidate.excluded for candidate in candidates) > 1

    @property
    def ranked(self) -> Ranking | None:
        return Ranking.model_validate(self.ranking) if self.ranking else None

    @property
    def evidence_in_order(self) -> "models.QuerySet[Evidence]":
        return self.evidence.order_by("created_at")


class Evidence(TenantModel):
    """One thing that became known about the work of a decision."""

    class Kind(models.TextChoices):
        SESSION = "session"
        TESTS = "tests"
        CHECKS = "checks"
        REVIEW = "review"
        SIGNOFF = "signoff"
        MERGE = "merge"
        SURVIVAL = "survival"

    decision = models.ForeignKey(Decision, models.PROTECT, related_name="evidence")
    kind = models.CharField(max_length=10, choices=Kind)
    number = models.PositiveIntegerField(help_text="The run's step, or for survival, the day.")
    source = models.CharField(max_length=130, blank=True, help_text="The step's node.")
    value = models.FloatField(help_text="From 0 to 1.")

    class Meta:
        verbose_name = verbose_name_plural = "routing evidence"
        constraints = [
            models.UniqueConstraint(fields=["decision", "kind", "number"], name="evidence_once")
        ]
        triggers = [append_only()]

    def __str__(self) -> str:
        return f"{self.kind} {self.number}: {self.value:.2f}"


class Reward(TenantModel):
    """What a decision's evidence comes to, and so what its arm's posterior holds of it."""

    decision = models.OneToOneField(Decision, models.PROTECT, related_name="reward")
    value = models.FloatField()
    turn = models.PositiveBigIntegerField(help_text="Its place among its work type's rewards.")

    class Meta:
        verbose_name = "routing reward"

    def __str__(self) -> str:
        return f"{self.value:.2f}"


class Posterior(TenantModel):
    """A running total of rewards, so that a decision reads one row for each arm."""

    work_type = models.CharField(max_length=20)
    arm_key = models.TextField()
    successes = models.FloatField(default=0)
    failures = models.FloatField(default=0)
    spent_usd = models.FloatField(default=0)
    rewards = models.PositiveBigIntegerField(default=0)

    class Meta:
        verbose_name = "routing posterior"
        constraints = [
            models.UniqueConstraint(fields=["org", "work_type", "arm_key"], name="one_posterior")
        ]

    def __str__(self) -> str:
        return f"{self.work_type} on {self.arm_key}"

    @property
    def belief(self) -> Belief:
        return Belief(self.successes, self.failures, self.spent_usd, self.rewards)


class RoutingPolicy(TenantModel):
    """An org with none has the defaults."""

    mode = models.CharField(
        max_length=10,
        choices=Mode,
        default=Mode.SHADOW,
        help_text="Shadow uses the first usable arm, and records what live would have drawn.",
    )
    cost_weight = models.FloatField(
        default=0,
        validators=[MinValueValidator(0), MaxValueValidator(100)],
        help_text="At 0.05, each dollar that a session costs counts as 5 points less reward.",
    )

    class Meta:
        verbose_name_plural = "routing policies"
        constraints = [
            models.UniqueConstraint(
                fields=["org"],
                name="one_routing_policy",
                violation_error_message="The org has a routing policy. Change that one.",
            )
        ]

    def __str__(self) -> str:
        return f"{self.get_mode_display()}, with a cost weight of {self.cost_weight:g}"


class KillSwitch(SharedModel):
    """While it exists, nothing is ranked in its org. One with no org holds in every org."""

    class Meta:
        verbose_name = "routing kill switch"
        verbose_name_plural = "routing kill switches"
        constraints = [
            models.UniqueConstraint(
                fields=["org"],
                name="one_kill_switch",
                nulls_distinct=False,
                violation_error_message="That kill switch is on already.",
            )
        ]

    def __str__(self) -> str:
        return f"Ranking is off in {self.org or 'every org'}"
