import pgtrigger
from django.db import models
from django.urls import reverse
from django.utils import timezone

from apps.agents.models import AgentCard
from apps.core.models import TenantModel, append_only
from apps.orgs.models import User
from apps.pools.models import Machine, Pool, WorkArea
from apps.profiles.arms import ModelAccess
from apps.profiles.models import Budget
from apps.projects.models import Project
from apps.repos.models import Repository
from apps.routing.models import Decision


class State(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    # How the work went.
    PASSED = "passed"
    FAILED = "failed"
    BLOCKED = "blocked"
    TIMED_OUT = "timed_out"
    SETUP_FAILED = "setup_failed"
    # Endings that say nothing about the work, and so spend no retry.
    CANCELLED = "cancelled"
    OUT_OF_BUDGET = "out_of_budget"
    RATE_LIMITED = "rate_limited"
    PROVIDER_FAILED = "provider_failed"
    CRASHED = "crashed"
    HALTED = "halted"


CUT_SHORT = (State.CRASHED, State.HALTED)
"""Another session takes its place."""


class Session(TenantModel):
    """An agent at work, or a check such as the test gate, which has no card and no harness."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="sessions")
    origin = models.UUIDField(db_index=True, help_text="The step or the child that it works as.")
    parent = models.ForeignKey("self", models.PROTECT, null=True, blank=True, related_name="+")
    depth = models.PositiveSmallIntegerField(default=0, help_text="Zero unless it is a child's.")
    repository = models.ForeignKey(Repository, models.PROTECT, related_name="+")
    pool = models.ForeignKey(Pool, models.PROTECT, related_name="+")
    placement = models.JSONField(null=True, blank=True, help_text="The pools that were weighed.")
    machine = models.ForeignKey(Machine, models.PROTECT, null=True, blank=True, related_name="+")
    sandboxed = models.BooleanField()
    budget = models.ForeignKey(Budget, models.PROTECT, related_name="+")
    timeout_seconds = models.PositiveIntegerField()
    stall_seconds = models.PositiveIntegerField(default=0, help_text="Zero for a check.")

    card = models.ForeignKey(AgentCard, models.PROTECT, null=True, blank=True, related_name="+")
    routing = models.OneToOneField(Decision, models.PROTECT, null=True, blank=True)
    work_type = models.CharField(max_length=20, blank=True)
    attempt = models.PositiveIntegerField(default=1)
    harness = models.CharField(max_length=30, blank=True)
    ruled_on = models.CharField(
        max_length=30, blank=True, help_text="Every tool call, or only the command as a whole."
    )
    model = models.JSONField(null=True, blank=True)
    command = models.TextField(blank=True)
    interactive = models.BooleanField(
        default=False, db_default=False, help_text="A person drives the harness's own terminal."
    )
    granted_tools = models.JSONField(null=True, blank=True, help_text="In place of its card's.")

    state = models.CharField(max_length=20, choices=State, default=State.QUEUED)
    stop_as = models.CharField(
        max_length=20, choices=State, blank=True, help_text="Set once it has been asked to stop."
    )
    work_area = models.ForeignKey(WorkArea, models.PROTECT, null=True, blank=True)
    runner_token_hash = models.CharField(max_length=64, blank=True, db_index=True, editable=False)
    agent_token_hash = models.CharField(max_length=64, blank=True, db_index=True, editable=False)
    lease_seconds_left = models.FloatField(default=0)
    lease_counted_at = models.DateTimeField(null=True, blank=True)
    waits_until = models.DateTimeField(null=True, blank=True, help_text="Set in a long poll.")
    screen = models.TextField(blank=True, help_text="What its agent last showed, if it stalled.")
    started_at = models.DateTimeField(null=True, blank=True)
    ended_at = models.DateTimeField(null=True, blank=True)

    verdict = models.CharField(max_length=10, blank=True, help_text="The agent's own claim.")
    summary = models.TextField(blank=True)
    data = models.JSONField(null=True, blank=True, help_text="What its step asked it to hand back.")
    reason = models.TextField(blank=True, help_text="Why it did not pass, in a line.")
    output = models.TextField(blank=True)
    exit_code = models.IntegerField(null=True, blank=True)
    delivered_sha = models.CharField(max_length=64, blank=True)
    activity_digest = models.CharField(max_length=64, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["origin"], condition=models.Q(ended_at=None), name="one_live_per_origin"
            )
        ]
        indexes = [models.Index(fields=["org", "created_at", "id"], name="sessions_in_order")]
        triggers = [
            pgtrigger.Protect(
                name="immutable_once_ended",
                operation=pgtrigger.Update,
                condition=pgtrigger.Q(old__ended_at__isnull=False),
            ),
            pgtrigger.Protect(name="never_deleted", operation=pgtrigger.Delete),
        ]

    def __str__(self) -> str:
        return f"{self.card or 'check'} {self.id.hex[:8]}"

    @property
    def label(self) -> str:
        return f"session:{self.id}"

    @property
    def tools(self) -> list[str]:
        return self.granted_tools or (self.card.all_tools if self.card else [])

    @property
    def needs_attention(self) -> bool:
        return bool(self.screen) and not self.ended_at

    @property
    def model_access(self) -> ModelAccess | None:
        return ModelAccess.model_validate(self.model) if self.model else None


class Context(TenantModel):
    """All that a session was given. It can be large, so it is kept apart from the session."""

    session = models.OneToOneField(Session, models.PROTECT, related_name="context")
    checkout = models.JSONField()
    toolchain = models.JSONField()
    provisions = models.JSONField(default=dict, blank=True)
    setup_command = models.TextField(blank=True)
    setup_must_pass = models.BooleanField()
    instructions = models.TextField(blank=True)
    prompt = models.TextField(blank=True)
    attachments = models.JSONField(default=dict, blank=True)
    commit_message = models.TextField(blank=True, help_text="Empty if no work is delivered.")

    class Meta:
        verbose_name = "session context"
        triggers = [append_only()]

    def __str__(self) -> str:
        return f"Context of {self.session_id}"


def _only_while_live() -> pgtrigger.Trigger:
    return pgtrigger.Trigger(
        name="only_while_live",
        when=pgtrigger.Before,
        operation=pgtrigger.Insert,
        func="""
            PERFORM 1 FROM agent_sessions_session
            WHERE id = NEW.session_id AND ended_at IS NULL FOR SHARE;
            IF NOT FOUND THEN RAISE EXCEPTION 'The session has ended'; END IF;
            RETURN NEW;
        """,
    )


class Activity(TenantModel):
    session = models.ForeignKey(Session, models.PROTECT, related_name="activity")
    number = models.PositiveIntegerField()
    kind = models.CharField(max_length=20)
    text = models.TextField()

    class Meta:
        verbose_name_plural = "activity"
        constraints = [models.UniqueConstraint(fields=["session", "number"], name="one_per_number")]
        triggers = [append_only(), _only_while_live()]

    def __str__(self) -> str:
        return f"{self.number} {self.kind}"


class Ruling(TenantModel):
    session = models.ForeignKey(Session, models.PROTECT, related_name="rulings")
    action = models.CharField(max_length=40)
    target = models.TextField()
    tool = models.CharField(max_length=100, blank=True)
    during_setup = models.BooleanField(null=True, blank=True)
    allowed = models.BooleanField()
    reason = models.TextField()
    rules = models.JSONField(default=list, blank=True)
    policy_hash = models.CharField(max_length=64)

    class Meta:
        indexes = [models.Index(fields=["org", "created_at"], name="rulings_in_order")]
        triggers = [append_only(), _only_while_live()]

    def __str__(self) -> str:
        return f"{self.action} {'allowed' if self.allowed else 'denied'}"


class Answer(models.TextChoices):
    ALLOWED = "allowed", "It was allowed"
    DENIED = "denied", "It was denied"
    TIMED_OUT = "timed_out", "Its time ran out"
    WITHDRAWN = "withdrawn", "Its agent was stopped"


class Ask(TenantModel):
    """A call that a rule has put to a person. Unless they allow it in time, it is denied."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="+")
    session = models.ForeignKey(Session, models.PROTECT, null=True, blank=True, related_name="asks")
    asker = models.CharField(max_length=100, db_index=True, help_text="As the chain names it.")
    subject = models.CharField(max_length=64, db_index=True, editable=False)
    action = models.CharField(max_length=40)
    target = models.TextField(help_text="Whole, since a person must see all that they allow.")
    tool = models.CharField(max_length=100, blank=True)
    rules = models.JSONField()
    reason = models.TextField(blank=True)
    expires_at = models.DateTimeField()

    answer = models.CharField(max_length=10, choices=Answer, blank=True)
    answered_at = models.DateTimeField(null=True, blank=True)
    answered_by = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    note = models.TextField(blank=True)
    used_by = models.CharField(max_length=32, blank=True, editable=False)

    class Meta:
        indexes = [
            models.Index(fields=["expires_at"], condition=models.Q(answer=""), name="open_asks")
        ]

    def __str__(self) -> str:
        return f"{self.action} {self.id.hex[:8]}"

    def get_absolute_url(self) -> str:
        return reverse("ask", args=[self.id])

    @property
    def is_open(self) -> bool:
        return not self.answer and self.expires_at > timezone.now()
