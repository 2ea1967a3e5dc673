import json
from datetime import UTC, timedelta
from functools import cached_property
from typing import Any

from django.conf import settings
from django.core.validators import MinValueValidator, URLValidator
from django.db import models
from django.urls import reverse
from django.utils import timezone
from pydantic import TypeAdapter

from apps.core import crypto
from apps.core.models import TenantModel
from apps.core.sealed import SealedField
from apps.core.validation import check_shape
from apps.integrations.readings import SERVICE_NAMES
from apps.orgs.models import Member
from apps.projects.models import Environment
from apps.repos.contract import Standing
from apps.repos.models import Repository
from apps.tickets.models import Priority, Ticket
from apps.workflows.models import Run

DEFAULT_LABEL = "rensei"
standing_shape = TypeAdapter(Standing)


class Phase(models.TextChoices):
    """Where a run is, as a tracker's status follows it."""

    WORKING = "working"
    REVIEW = "review"
    BLOCKED = "blocked"
    DONE = "done"
    STOPPED = "stopped"


_statuses_shape = TypeAdapter(dict[Phase, str])
_names_shape = TypeAdapter(list[str])


def validate_statuses(value: Any) -> None:
    check_shape(_statuses_shape, value)


def validate_names(value: Any) -> None:
    check_shape(_names_shape, value)


class Connection(TenantModel):
    """An org's credential for one workspace, installation or site of an outside service."""

    service = models.CharField(max_length=20, choices=[(name, name) for name in SERVICE_NAMES])
    name = models.SlugField()
    url = models.CharField(
        max_length=300,
        validators=[URLValidator(["http", "https"])],
        help_text="Of its API. Only an operator can name one that is not the maker's own.",
    )
    ciphertext = SealedField(editable=False)
    account_id = models.CharField(max_length=200, blank=True, editable=False)
    account_handle = models.CharField(max_length=200, blank=True, editable=False)
    workspace = models.CharField(max_length=200, blank=True, editable=False)
    warnings = models.JSONField(default=list, blank=True, editable=False)
    problem = models.TextField(blank=True, editable=False, help_text="With its fix, if broken.")
    paused_until = models.DateTimeField(null=True, blank=True, editable=False)
    checked_at = models.DateTimeField(null=True, blank=True, editable=False)
    poll_due_at = models.DateTimeField(default=timezone.now, editable=False)
    bad_signature_at = models.DateTimeField(null=True, blank=True, editable=False)

    is_on_trial = False
    """While it is being checked, calls go out although it is marked as broken."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["org", "name"], name="one_connection")]

    def __str__(self) -> str:
        return self.name

    @property
    def label(self) -> str:
        return f"connection:{self.id}"

    @property
    def status(self) -> str:
        if self.problem:
            return "broken"
        if self.checked_at is None:
            return "not_installed"
        return "paused" if self.paused_until and self.paused_until > timezone.now() else "ok"

    @property
    def credentials(self) -> dict[str, str]:
        """Write them with `credentials.update`, which others may be calling too."""
        if not self.ciphertext:
            return {}
        return json.loads(crypto.decrypt(self.ciphertext, bound_to=self.id))

    def seal(self, credentials: dict[str, str]) -> None:
        self.ciphertext = crypto.encrypt(json.dumps(credentials).encode(), bound_to=self.id)

    @property
    def hook_url(self) -> str:
        return settings.RENSEI_PUBLIC_URL + reverse("hook", args=[self.id])


class Identity(TenantModel):
    """Who a member is in an outside service. Nobody else can start, steer or sign off there."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="identities")
    member = models.ForeignKey(Member, models.PROTECT, related_name="+")
    account_id = models.CharField(max_length=200)
    handle = models.CharField(max_length=200)

    class Meta:
        verbose_name_plural = "identities"
        constraints = [
            models.UniqueConstraint(fields=["connection", "account_id"], name="one_member")
        ]

    def __str__(self) -> str:
        return f"{self.handle} is {self.member}"


class Source(TenantModel):
    """A team, a repository's issues, a project or a channel that environments are bound to."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="sources")
    key = models.CharField(max_length=300)
    name = models.CharField(max_length=300)
    label = models.CharField(
        max_length=100, default=DEFAULT_LABEL, help_text="Adding it to an issue starts a run."
    )
    statuses = models.JSONField(
        default=dict,
        blank=True,
        validators=[validate_statuses],
        help_text='For working, review, blocked, done and stopped: {"review": "In Review"}.',
    )
    polled_at = models.DateTimeField(null=True, blank=True, editable=False)
    problem = models.TextField(blank=True, editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["connection", "key"], name="one_source")]

    def __str__(self) -> str:
        return self.name


class Binding(TenantModel):
    """Sends a source's tickets to one environment, and so to one repository."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="bindings")
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="bindings")
    bound_by = models.ForeignKey(Member, models.PROTECT, null=True, blank=True, related_name="+")
    labels = models.JSONField(
        default=list, blank=True, validators=[validate_names], help_text="Any one of them."
    )
    components = models.JSONField(
        default=list, blank=True, validators=[validate_names], help_text="Any one of them."
    )
    workflow = models.TextField(blank=True, help_text="YAML. Empty is the `ticket` template.")
    deployed = models.CharField(
        max_length=100,
        blank=True,
        help_text="The name of a workflow that is deployed to the environment, in place of YAML.",
    )
    budget_usd = models.DecimalField(
        max_digits=14, decimal_places=6, default=5, validators=[MinValueValidator(0)]
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["source", "environment"], name="one_binding")
        ]

    def __str__(self) -> str:
        return f"{self.source} to {self.environment}"

    @property
    def has_rule(self) -> bool:
        return bool(self.labels or self.components)


class Issue(TenantModel):
    """What we keep of an issue in an outside tracker."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="issues")
    source = models.ForeignKey(Source, models.CASCADE, related_name="issues")
    external_id = models.CharField(max_length=300)
    reference = models.CharField(max_length=300)
    thread = models.CharField(max_length=200, blank=True)
    thread_state = models.JSONField(default=dict, blank=True, help_text="The service's to use.")
    ticket = models.OneToOneField(Ticket, models.PROTECT, null=True, blank=True)
    awaits_choice = models.BooleanField(default=False, help_text="Of its repository.")
    blocker_ids = models.JSONField(default=list, blank=True, help_text="Those still open.")
    phase = models.CharField(max_length=10, choices=Phase, blank=True, help_text="As last set.")
    read_at = models.DateTimeField(null=True, blank=True, help_text="Empty if it is due again.")
    report_due_at = models.DateTimeField(null=True, blank=True)
    reported = models.CharField(max_length=36, blank=True, help_text="The last report's key.")
    pauses = models.PositiveIntegerField(default=0, help_text="Those reported, which are over.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["connection", "external_id"], name="one_issue")
        ]

    def __str__(self) -> str:
        return self.reference

    @property
    def known_since(self) -> str:
        """A time before anything that we filed beneath it, though clocks differ."""
        return f"{self.created_at.astimezone(UTC) - timedelta(minutes=10):%Y-%m-%dT%H:%M:%SZ}"


class Remote(TenantModel):
    """Where a repository lives on a hosted forge."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="remotes")
    repository = models.OneToOneField(Repository, models.PROTECT)
    key = models.CharField(max_length=300)
    obstacles = models.JSONField(default=list, blank=True, help_text="As last checked.")
    polled_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.key


class Pull(TenantModel):
    """The forge's last word on a pull request. Runs wait on this, and so cost no calls."""

    remote = models.ForeignKey(Remote, models.CASCADE, related_name="pulls")
    branch = models.CharField(max_length=255)
    number = models.PositiveBigIntegerField()
    last_standing = models.JSONField(default=dict, blank=True)
    is_open = models.BooleanField(default=True, help_text="Until its run has ended.")
    is_stale = models.BooleanField(default=False)
    read_at = models.DateTimeField(null=True, blank=True)
    report_due_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = "hosted pull request"
        constraints = [models.UniqueConstraint(fields=["remote", "branch"], name="one_pull")]

    def __str__(self) -> str:
        return f"{self.remote}#{self.number}"

    @property
    def standing(self) -> Standing:
        return standing_shape.validate_python(self.last_standing)


class Delivery(TenantModel):
    """A webhook, or a change that polling found, and what came of it."""

    POLL = "poll"

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="deliveries")
    key = models.CharField(max_length=64, editable=False)
    event = models.CharField(max_length=100, blank=True)
    body = models.TextField()
    priority = models.PositiveSmallIntegerField(choices=Priority, default=Priority.NONE)
    due_at = models.DateTimeField(null=True, blank=True, help_text="Empty once it is handled.")
    awaits_acknowledgement = models.BooleanField(default=False)
    failures = models.PositiveIntegerField(default=0)
    replays = models.PositiveIntegerField(default=0)
    outcome = models.TextField(blank=True)
    run = models.ForeignKey(Run, models.PROTECT, null=True, blank=True, related_name="+")

    class Meta:
        verbose_name_plural = "deliveries"
        constraints = [models.UniqueConstraint(fields=["connection", "key"], name="one_delivery")]
        indexes = [
            models.Index(
                fields=["connection", "due_at"],
                condition=models.Q(due_at__isnull=False),
                name="deliveries_due",
            )
        ]

    def __str__(self) -> str:
        return f"{self.connection} {self.event}"

    @cached_property
    def payload(self) -> dict[str, Any]:
        return json.loads(self.body)


class Receipt(TenantModel):
    """An act or a review that has had its effect, which it therefore never has again."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="+")
    subject = models.CharField(max_length=320)
    key = models.CharField(max_length=200)
    refused = models.BooleanField(default=False, help_text="A replay weighs it again.")
    outcome = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["connection", "subject", "key"], name="one_receipt")
        ]

    def __str__(self) -> str:
        return f"{self.subject} {self.key}"
