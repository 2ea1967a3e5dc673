"""What model calls have used, and the caps and pauses that hold them back."""

from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import Sum
from django.utils import timezone

from apps.core.models import TenantModel, append_only
from apps.profiles.spend import Limit, Spend, unpriced_tokens_for
from apps.projects.models import Project


def dollars(**options: Any) -> models.DecimalField[Any, Any]:
    return models.DecimalField(
        max_digits=14, decimal_places=6, validators=[MinValueValidator(Decimal(0))], **options
    )


class Tally(TenantModel):
    """A running total of model calls."""

    spent_usd = dollars(default=Decimal(0))
    tokens = models.PositiveBigIntegerField(default=0)
    unpriced_tokens = models.PositiveBigIntegerField(default=0)

    class Meta:
        abstract = True

    @property
    def spend(self) -> Spend:
        return Spend(self.spent_usd, self.tokens, self.unpriced_tokens)

    @property
    def cost(self) -> str:
        return self.spend.cost


class Budget(Tally):
    """A run's cap, which its sessions share."""

    limit_usd = dollars()
    limit_tokens = models.PositiveBigIntegerField(null=True, blank=True)

    def __str__(self) -> str:
        return f"${self.spent_usd:.2f} of ${self.limit_usd:.2f}"

    @property
    def unpriced_token_limit(self) -> int:
        return unpriced_tokens_for(self.limit_usd)


class DailySpend(Tally):
    """Kept so that checking a month's cap reads a month of days, and not of calls."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="+")
    day = models.DateField()

    class Meta:
        verbose_name_plural = "daily spend"
        constraints = [
            models.UniqueConstraint(fields=["org", "day", "project"], name="one_spend_per_day")
        ]

    def __str__(self) -> str:
        return f"{self.day} {self.cost}"


class Cap(TenantModel):
    """What an org, or one of its projects, may spend in each period."""

    class Period(models.TextChoices):
        DAY = "day"
        WEEK = "week"
        MONTH = "month"

    project = models.ForeignKey(
        Project,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="Empty for the whole org.",
    )
    period = models.CharField(
        max_length=5, choices=Period, default=Period.MONTH, help_text="By the calendar, in UTC."
    )
    limit_usd = dollars(null=True, blank=True)
    limit_tokens = models.PositiveBigIntegerField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["org", "project", "period"], name="one_cap_per_period", nulls_distinct=False
            )
        ]

    def __str__(self) -> str:
        return f"{self.project or self.org}, each {self.period}"

    def clean(self) -> None:
        super().clean()
        if not self.limit:
            raise ValidationError("Give a limit in dollars, in tokens, or in both.")

    @property
    def limit(self) -> Limit:
        return Limit(self.limit_usd, self.limit_tokens)

    @property
    def since(self) -> date:
        today = timezone.now().date()
        days_in = {"day": 0, "week": today.weekday(), "month": today.day - 1}
        return today - timedelta(days=days_in[self.period])

    def spend(self) -> Spend:
        days = DailySpend.objects.filter(org_id=self.org_id, day__gte=self.since)
        totals = (days.filter(project_id=self.project_id) if self.project_id else days).aggregate(
            usd=Sum("spent_usd", default=0),
            used=Sum("tokens", default=0),
            unpriced=Sum("unpriced_tokens", default=0),
        )
        return Spend(totals["usd"], totals["used"], totals["unpriced"])


class Pause(TenantModel):
    """A provider has said that a credential is over its limit."""

    credential = models.CharField(max_length=64, db_index=True, editable=False)
    provider = models.CharField(max_length=30)
    secret_name = models.SlugField(max_length=100, blank=True, db_index=False)
    said = models.TextField(blank=True, help_text="The provider's own words.")
    until = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"{self.provider} is limiting this key until {self.until:%Y-%m-%d %H:%M:%S} UTC."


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
    tier = models.CharField(max_length=20, blank=True, db_default="", default="")
    input_tokens = models.PositiveBigIntegerField(default=0, help_text="Cached ones included.")
    cached_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    estimated = models.BooleanField(default=False, help_text="The provider reported no usage.")
    cost_usd = dollars(null=True, blank=True)
    fault = models.CharField(max_length=20, choices=Fault, blank=True)
    fault_message = models.TextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["org", "created_at"], name="calls_by_time")]
        triggers = [append_only()]

    def __str__(self) -> str:
        return f"{self.provider}:{self.model}"
