"""Which models an org can use, and for which work."""

from collections.abc import Sequence
from typing import Annotated, Any

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator, RegexValidator
from django.db import models
from django.db.models import F, Q
from pydantic import Field, TypeAdapter

from apps.core.models import SharedModel, TenantModel
from apps.core.validation import check_shape
from apps.profiles.arms import ModelAccess, arm_list
from apps.profiles.catalog import SHIPPED, key_variables
from apps.profiles.models.spending import dollars
from apps.profiles.providers import (
    REGION,
    URL_ADVICE,
    URL_PATTERN,
    CatalogEntry,
    Endpoint,
    api_root,
)
from apps.projects.models import Project
from apps.runner.protocol import Wire

endpoint_list: TypeAdapter[list[Endpoint]] = TypeAdapter(
    Annotated[list[Endpoint], Field(min_length=1)]
)


class WorkType(models.TextChoices):
    RESEARCH = "research"
    DEVELOPMENT = "development"
    QA = "qa", "QA"
    COORDINATION = "coordination"
    ACCEPTANCE = "acceptance"


def provider_choices() -> list[tuple[str, str]]:
    return [(name, name) for name in SHIPPED]


def wire_choices() -> list[tuple[str, str]]:
    return [(wire.value, wire.value) for wire in Wire]


def validate_arms(value: Any) -> None:
    check_shape(arm_list, value)


def validate_endpoints(value: Any) -> None:
    check_shape(endpoint_list, value)


class Provider(SharedModel):
    """One that an operator has added to those in the shipped catalog."""

    name = models.SlugField(max_length=30, help_text="As in `--model NAME:MODEL`.")
    endpoints = models.JSONField(
        validators=[validate_endpoints],
        help_text='Its own format first: [{"wire": "openai_chat", "url": "https://HOST/v1"}]',
    )
    price_list = models.CharField(
        max_length=50, blank=True, help_text="Its id in genai-prices, if it has one."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["org", "name"], name="one_provider_per_name", nulls_distinct=False
            )
        ]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        super().clean()
        if self.name in SHIPPED:
            raise ValidationError(f"{self.name} ships with Rensei. Choose another name.")

    @property
    def entry(self) -> CatalogEntry:
        endpoints = tuple(endpoint_list.validate_python(self.endpoints))
        return CatalogEntry(self.name, endpoints, key_variables(self.name), self.price_list)

    @classmethod
    def catalog(cls, org_id: Any) -> dict[str, CatalogEntry]:
        """An org's own provider hides the system's of that name."""
        rows = cls.objects.filter(Q(org=None) | Q(org_id=org_id))
        return SHIPPED | {
            row.name: row.entry for row in rows.order_by(F("org").asc(nulls_first=True), "name")
        }


class Profile(SharedModel):
    class Auth(models.TextChoices):
        API_KEY = "api_key", "API key"
        CLOUD = "cloud", "Cloud credentials"
        NONE = "none"

    name = models.CharField(max_length=400)
    provider = models.CharField(max_length=30)
    model = models.CharField(max_length=150, validators=[RegexValidator(r"^[\w./:@+-]+\Z")])
    base_url = models.CharField(
        max_length=240,
        blank=True,
        validators=[RegexValidator(URL_PATTERN, URL_ADVICE)],
        help_text="Empty for the provider's own. Only an operator can set another.",
    )
    region = models.CharField(
        max_length=30,
        blank=True,
        validators=[RegexValidator(r"^[a-z]+(-[a-z]+)+-[0-9]+\Z", "Give one such as us-east-1.")],
        help_text="For Bedrock.",
    )
    wire = models.CharField(
        max_length=20,
        blank=True,
        choices=wire_choices,
        help_text="Empty for the best one that the harness and the provider share.",
    )
    auth_mode = models.CharField(max_length=20, choices=Auth, default=Auth.API_KEY)
    secret_name = models.SlugField(
        max_length=100, blank=True, help_text="The secret, in the org that runs, with the key."
    )
    max_output_tokens = models.PositiveIntegerField(
        default=16_000, validators=[MinValueValidator(1)]
    )
    context_tokens = models.PositiveIntegerField(
        null=True, blank=True, help_text="The model's window, for a harness that cannot tell."
    )
    session_cap_usd = dollars(null=True, blank=True)
    session_cap_tokens = models.PositiveBigIntegerField(null=True, blank=True)
    input_price = dollars(null=True, blank=True, help_text="Dollars a million tokens.")
    output_price = dollars(null=True, blank=True, help_text="Leave both empty for list prices.")
    cache_read_price = dollars(null=True, blank=True, help_text="Empty for the input price.")
    cache_write_price = dollars(null=True, blank=True, help_text="Empty for the input price.")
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
        if self.auth_mode != self.Auth.NONE and not self.secret_name:
            what = "cloud credentials" if self.auth_mode == self.Auth.CLOUD else "API key"
            raise ValidationError(f"Name the secret that holds the {what}.")
        if (self.input_price is None) != (self.output_price is None):
            raise ValidationError("Give both prices, or neither.")
        cache_prices = {self.cache_read_price, self.cache_write_price}
        if self.input_price is None and cache_prices != {None}:
            raise ValidationError("A price for the cache needs the input and output prices too.")
        if self.provider and self.model and self.wire in ("", *Wire):
            self._check_against_catalog()

    def _check_against_catalog(self) -> None:
        if (entry := self.entry) is None:
            known = ", ".join(Provider.catalog(self.org_id))
            raise ValidationError(f"There is no provider {self.provider!r}. Use one of {known}.")
        if not (endpoints := self._endpoints()):
            how = f" in {self.wire}. Choose another wire" if self.wire else ". Check its name"
            raise ValidationError(f"{self.provider} does not serve {self.model}{how}.")
        if not (self.base_url or all(endpoint.url for endpoint in endpoints)):
            raise ValidationError("A local model needs its server's URL. Give it with --base-url.")
        if self.auth_mode == self.Auth.CLOUD and not entry.aws_service:
            raise ValidationError(f"{self.provider} takes no cloud credentials. Use an API key.")
        if not self.region and (entry.aws_service or any(REGION in e.url for e in endpoints)):
            raise ValidationError(f"{self.provider} needs a region. Give one, or set AWS_REGION.")

    @property
    def entry(self) -> CatalogEntry | None:
        return SHIPPED.get(self.provider) or Provider.catalog(self.org_id).get(self.provider)

    def _endpoints(self) -> list[Endpoint]:
        served = [e for e in self.entry.endpoints if e.serves(self.model)] if self.entry else []
        if self.wire:
            elsewhere = [Endpoint(Wire(self.wire))] if self.base_url else []
            return [endpoint for endpoint in served if endpoint.wire == self.wire] or elsewhere
        # A server that stands in for OpenAI is surest to speak Chat Completions.
        return served[::-1] if self.provider == "openai" and self.base_url else served

    def access(self, wires: Sequence[Wire] = tuple(Wire)) -> ModelAccess | None:
        """In the provider's own format if that is among `wires`, else in the first that it has."""
        entry, endpoints = self.entry, self._endpoints()
        shared = [each for wire in wires for each in endpoints if each.wire is wire]
        if not (entry and shared):
            return None
        endpoint = endpoints[0] if endpoints[0] in shared else shared[0]
        url = self.base_url or endpoint.url.replace(REGION, self.region)
        return ModelAccess(
            profile=self.name,
            provider=self.provider,
            model=self.model,
            wire=endpoint.wire,
            api_root=api_root(endpoint.wire, url),
            secret_name="" if self.auth_mode == self.Auth.NONE else self.secret_name,
            max_output_tokens=self.max_output_tokens,
            context_tokens=self.context_tokens or 0,
            bearer=endpoint.bearer,
            output_limit=endpoint.output_limit,
            aws_service=entry.aws_service if self.auth_mode == self.Auth.CLOUD else "",
            region=self.region,
            session_cap_usd=self.session_cap_usd,
            session_cap_tokens=self.session_cap_tokens,
            price_list=entry.price_list,
            input_price=self.input_price,
            output_price=self.output_price,
            cache_read_price=self.cache_read_price,
            cache_write_price=self.cache_write_price,
        )


class TierName(models.TextChoices):
    POWERFUL = "powerful_and_smart", "powerful_and_smart"
    CHEAP = "fast_and_cheap", "fast_and_cheap"
    BLAZING = "blazing_fast", "blazing_fast"


_role_list: TypeAdapter[list[str]] = TypeAdapter(
    Annotated[list[Annotated[str, Field(pattern=r"^[\w-]{1,80}$")]], Field(max_length=200)]
)


def validate_harness(name: str) -> None:
    validate_arms([{"harness": name}])


class Tier(TenantModel):
    """An alias that can stand wherever a profile is named, and the cards that work on it."""

    name = models.CharField(max_length=20, choices=TierName)
    profile = models.CharField(max_length=400, help_text="The profile that it stands for.")
    harness = models.CharField(
        max_length=30, default="native", validators=[validate_harness], help_text="For its roles."
    )
    roles = models.JSONField(
        default=list, blank=True, help_text='Cards\' names, such as ["pod-coder", "reviewer"].'
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "name"], name="one_tier_per_name")]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        super().clean()
        check_shape(_role_list, self.roles)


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
    is_remembered = models.BooleanField(
        default=False, editable=False, help_text="From a run's flags. The next run's replace it."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["org", "project", "work_type"], name="one_assignment", nulls_distinct=False
            )
        ]

    def __str__(self) -> str:
        return f"{self.project or self.org or 'System'}: {self.work_type or 'any work'}"
