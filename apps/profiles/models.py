from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator, RegexValidator
from django.db import models

from apps.core.models import SharedModel, TenantModel, append_only
from apps.core.validation import check_shape
from apps.profiles.arms import ModelAccess, arm_list
from apps.profiles.providers import PROVIDERS, api_root, usual_wire
from apps.projects.models import Project
from apps.runner.protocol import Wire

UNPRICED_TOKENS_PER_DOLLAR = 2_000_000


class WorkType(models.TextChoices):
    RESEARCH = "research"
    DEVELOPMENT = "development"
    QA = "qa", "QA"
    COORDINATION = "coordination"
    ACCEPTANCE = "acceptance"


def dollars(**options: Any) -> models.DecimalField[Any, Any]:
    return models.DecimalField(
        max_digits=14, decimal_places=6, validators=[MinValueValidator(Decimal(0))], **options
    )


def provider_choices() -> list[tuple[str, str]]:
    return [(name, name) for name in PROVIDERS]


def wire_choices() -> list[tuple[str, str]]:
    return [(wire.value, wire.value) for wire in Wire]


def validate_arms(value: Any) -> None:
    check_shape(arm_list, value)


class Profile(SharedModel):
    class Auth(models.TextChoices):
        API_KEY = "api_key", "API key"
        NONE = "none"

    name = models.CharField(max_length=400)
    provider = models.CharField(max_length=30, choices=provider_choices)
    model = models.CharField(max_length=150, validators=[RegexValidator(r"^[\w./:@+-]+\Z")])
    base_url = models.CharField(
        max_length=240,
        blank=True,
        validators=[
            RegexValidator(
                r"^https?://[^\s@?#/]+(/[^\s?#]*)?\Z",
                "Give an http:// or https:// URL with no password or query in it.",
            )
        ],
        help_text="Empty for the provider's own. Only an operator can set another.",
    )
    wire = models.CharField(
        max_length=20, blank=True, choices=wire_choices, help_text="Empty for the usual one."
    )
    auth_mode = models.CharField(max_length=20, choices=Auth, default=Auth.API_KEY)
    secret_name = models.SlugField(
        max_length=100, blank=True, help_text="The secret, in the org that runs, with the key."
    )
    max_output_tokens = models.PositiveIntegerField(
        default=16_000, validators=[MinValueValidator(1)]
    )
    session_cap_usd = dollars(null=True, blank=True)
    input_price = dollars(null=True, blank=True, help_text="Dollars a million tokens.")
    output_price = dollars(null=True, blank=True, help_text="Leave both empty for list prices.")
    is_active = models.BooleanField(default=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["org", "name"], name="one_profile_per_name", nulls_distinct=False
            )
        ]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        super().clean()
        if self.provider == "local" and not self.base_url:
            raise ValidationError("A local model needs its server's URL. Give it with --base-url.")
        if self.auth_mode == self.Auth.API_KEY and not self.secret_name:
            raise ValidationError("Name the secret that holds the API key.")
        if (self.input_price is None) != (self.output_price is None):
            raise ValidationError("Give both prices, or neither.")

    def access(self) -> ModelAccess:
        wire = Wire(self.wire) if self.wire else usual_wire(self.provider, self.base_url)
        return ModelAccess(
            profile=self.name,
            provider=self.provider,
            model=self.model,
            wire=wire,
            api_root=api_root(wire, self.base_url or PROVIDERS[self.provider].base_url),
            secret_name=self.secret_name if self.auth_mode == self.Auth.API_KEY else "",
            max_output_tokens=self.max_output_tokens,
            session_cap_usd=self.session_cap_usd,
            input_price=self.input_price,
            output_price=self.output_price,
        )


class Assignment(SharedModel):
    """The arms for one scope: the system (no org), an org (no project), or a project."""

    project = models.ForeignKey(Project, models.PROTECT, null=True, blank=True, related_name="+")
    work_type = models.CharField(
        max_length=20, choices=WorkType, blank=True, help_text="Empty for all other work."
    )
    arms = models.JSONField(
        validators=[validate_arms],
        help_text='In order of preference: [{"harness": "native", "profile": "NAME"}]',
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["org", "project", "work_type"], name="one_assignment", nulls_distinct=False
            )
        ]

    def __str__(self) -> str:
        return f"{self.project or self.org or 'System'}: {self.work_type or 'any work'}"


class Budget(TenantModel):
    """A cap that several sessions share. Where a price is unknown, it caps tokens instead."""

    limit_usd = dollars()
    spent_usd = dollars(default=Decimal(0))
    tokens = models.PositiveBigIntegerField(default=0)
    unpriced_tokens = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return f"${self.spent_usd:.2f} of ${self.limit_usd:.2f}"

    @property
    def unpriced_token_limit(self) -> int:
        return int(self.limit_usd * UNPRICED_TOKENS_PER_DOLLAR)

    @property
    def cost_usd(self) -> Decimal | None:
        """None when a call's price was unknown, which is not the same as free."""
        return None if self.unpriced_tokens else self.spent_usd

    @property
    def cost(self) -> str:
        if self.unpriced_tokens:
            return f"unknown ({self.tokens:,} tokens)"
        return f"${self.spent_usd:.{4 if 0 < self.spent_usd < Decimal('0.01') else 2}f}"


class Fault(models.TextChoices):
    WRONG_KEY = "wrong_key"
    UNKNOWN_MODEL = "unknown_model"
    RATE_LIMITED = "rate_limited"
    UNAVAILABLE = "unavailable"
    REJECTED = "rejected"


class ModelCall(TenantModel):
    budget = models.ForeignKey(Budget, models.PROTECT, related_name="calls")
    session_id = models.UUIDField(db_index=True)
    provider = models.CharField(max_length=30)
    model = models.CharField(max_length=150)
    input_tokens = models.PositiveBigIntegerField(default=0, help_text="Cached ones included.")
    cached_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    estimated = models.BooleanField(default=False, help_text="The provider reported no usage.")
    cost_usd = dollars(null=True, blank=True)
    fault = models.CharField(max_length=20, choices=Fault, blank=True)
    fault_message = models.TextField(blank=True)

    class Meta:
        triggers = [append_only()]

    def __str__(self) -> str:
        return f"{self.provider}:{self.model}"
