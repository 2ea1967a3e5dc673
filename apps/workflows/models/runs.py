import pgtrigger
from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from apps.core.models import TenantModel, append_only
from apps.orgs.models import Member
from apps.pools.models import Pool
from apps.profiles.models import Budget
from apps.projects.models import Environment, Project, Role
from apps.repos.models import PullRequest, Repository
from apps.tickets.models import Ticket
from apps.workflows.models.definitions import Revision

SETBACKS = ["failed", "blocked", "rejected"]
"""The outcomes of a step after which work is done again, or a person has to help."""


def _frozen_once(
    field: str, *, operation: pgtrigger.Operation = pgtrigger.Update | pgtrigger.Delete
) -> pgtrigger.Trigger:
    condition = pgtrigger.Q(**{f"old__{field}__isnull": False})
    return pgtrigger.Protect(name="final", operation=operation, condition=condition)


class Status(models.TextChoices):
    RUNNING = "running"
    WAITING = "waiting"
    ESCALATED = "escalated"
    PAUSED = "paused"
    SUCCEEDED = "succeeded"
    CANCELLED = "cancelled"
    FAILED = "failed"


class Slot(models.TextChoices):
    """A run's claim on its project's concurrency. It has none while it waits for others."""

    WANTED = "wanted"
    HELD = "held"


class Run(TenantModel):
    """One ticket's way through one workflow. Whoever writes to it holds its lock."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="runs")
    ticket = models.ForeignKey(Ticket, models.PROTECT, related_name="runs")
    title = models.CharField(max_length=200)
    revision = models.ForeignKey(Revision, models.PROTECT, related_name="runs")
    started_by = models.ForeignKey(Member, models.PROTECT, null=True, blank=True, related_name="+")
    pool = models.ForeignKey(Pool, models.PROTECT, related_name="+")
    budget = models.OneToOneField(Budget, models.PROTECT)
    arms = models.JSONField(default=list, blank=True, help_text="Named when the run was started.")
    trigger = models.CharField(max_length=60, blank=True)
    trigger_data = models.JSONField(default=dict, blank=True)

    # The environment as it stood at the start. A later edit cannot change what is tested.
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="runs")
    repository = models.ForeignKey(Repository, models.PROTECT, related_name="runs")
    base_branch = models.CharField(max_length=255)
    setup_command = models.TextField(blank=True)
    test_command = models.TextField(blank=True)
    toolchain = models.JSONField(default=dict, blank=True)
    provisions = models.JSONField(default=dict, blank=True)

    status = models.CharField(max_length=10, choices=Status, default=Status.RUNNING, db_index=True)
    reason = models.TextField(blank=True)
    attempts = models.PositiveIntegerField(default=0)
    ended_at = models.DateTimeField(null=True, blank=True)
    slot = models.CharField(max_length=10, choices=Slot, blank=True)
    awaits_forge = models.BooleanField(
        default=False, help_text="It is signed off, and the forge wants another approval."
    )
    awaits_approvers = models.BooleanField(default=False, help_text="At an approval gate.")
    counted_from = models.PositiveIntegerField(
        default=0, help_text="Loops count their passes after the step of this number."
    )

    branch = models.CharField(max_length=255)
    base_sha = models.CharField(max_length=64, blank=True, help_text="The head contains it.")
    head_sha = models.CharField(max_length=64, blank=True)
    conflicting_base_sha = models.CharField(
        max_length=64, blank=True, help_text="A newer base, which an agent has to merge in."
    )
    approved_sha = models.CharField(max_length=64, blank=True)
    pull_request = models.OneToOneField(PullRequest, models.PROTECT, null=True, blank=True)
    queued_to_merge_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["org", "created_at", "id"], name="runs_in_order"),
            models.Index(fields=["org", "ended_at"], name="runs_as_they_ended"),
            models.Index(fields=["project"], condition=~models.Q(slot=""), name="runs_with_a_slot"),
        ]
        triggers = [
            _frozen_once("ended_at", operation=pgtrigger.Delete),
            pgtrigger.Protect(
                name="only_reopened",
                operation=pgtrigger.Update,
                condition=pgtrigger.Q(old__ended_at__isnull=False)
                & (pgtrigger.Q(new__ended_at__isnull=False) | pgtrigger.Q(old__status="succeeded")),
            ),
        ]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.id])

    @property
    def url(self) -> str:
        return settings.RENSEI_PUBLIC_URL + self.get_absolute_url()

    @property
    def tip(self) -> str:
        """The commit that the next step works on."""
        return self.head_sha or self.base_sha

    @property
    def merge_sha(self) -> str:
        return self.pull_request.merge_sha if self.pull_request else ""

    @property
    def preview_url(self) -> str | None:
        """Where the head is deployed, if a step has found that out."""
        found = self.steps.filter(output__head_sha=self.tip, output__has_key="preview_url").last()
        return found.output["preview_url"] if found else None

    @property
    def waiting_for(self) -> str | None:
        if self.awaits_approvers:
            return "approvers"
        if self.awaits_forge and self.status == Status.WAITING:
            return "approval"
        return {Status.WAITING: "signoff", Status.ESCALATED: "guidance"}.get(Status(self.status))

    def explain(self, reason: str) -> None:
        """Say what it waits for, unless its reason is a question that another branch is asking."""
        if self.status == Status.RUNNING:
            self.reason = reason


class Step(TenantModel):
    """One visit to one node. A run has at most one open in each lane."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="steps")
    number = models.PositiveIntegerField()
    came_from = models.PositiveIntegerField(null=True, blank=True, help_text="A step's number.")
    lane = models.TextField(blank=True, default="", help_text="Its parallel branch or group call.")
    node = models.CharField(max_length=130)
    kind = models.CharField(max_length=100, help_text="Its verb, its gate's type, or its own type.")
    outcome = models.CharField(max_length=60, blank=True)
    reason = models.TextField(blank=True, help_text="Empty unless the step was a setback.")
    detail = models.TextField(blank=True, help_text="A summary, findings, or a command's output.")
    output = models.JSONField(default=dict, blank=True)
    errors = models.PositiveSmallIntegerField(default=0)
    sleeps_until = models.DateTimeField(null=True, blank=True, help_text="Or until it is woken.")
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["number"]
        constraints = [
            models.UniqueConstraint(fields=["run", "number"], name="one_step_per_number"),
            models.UniqueConstraint(
                fields=["run", "lane"], condition=models.Q(ended_at=None), name="one_open_step"
            ),
        ]
        indexes = [
            models.Index(
                fields=["org", "run"], condition=models.Q(outcome__in=SETBACKS), name="setbacks"
            ),
            models.Index(fields=["run", "node", "number"], name="visits_to_a_node"),
        ]
        triggers = [_frozen_once("ended_at")]

    def __str__(self) -> str:
        return f"{self.number} {self.node}"

    @property
    def is_asleep(self) -> bool:
        return self.sleeps_until is not None and timezone.now() < self.sleeps_until


class Gate(TenantModel):
    """A question to people, about one exact commit."""

    class Decision(models.TextChoices):
        APPROVED = "approved"
        REJECTED = "rejected"
        RETRIED = "retried"
        CANCELLED = "cancelled"
        SUPERSEDED = "superseded"
        TIMEOUT = "timeout"

    step = models.OneToOneField(Step, models.PROTECT, related_name="gate")
    head_sha = models.CharField(max_length=64, blank=True)
    question = models.TextField(blank=True)
    role = models.CharField(max_length=10, choices=Role, default=Role.MEMBER)
    quorum = models.PositiveSmallIntegerField(default=1)
    expires_at = models.DateTimeField(null=True, blank=True)
    decision = models.CharField(max_length=10, choices=Decision, blank=True)
    note = models.TextField(blank=True)
    decided_by = models.ForeignKey(Member, models.PROTECT, null=True, blank=True, related_name="+")
    decided_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        triggers = [_frozen_once("decided_at")]

    def __str__(self) -> str:
        return f"{self.head_sha[:8]} {self.decision or 'open'}"

    @property
    def approvers(self) -> list[str]:
        return list(self.votes.values_list("member__user__username", flat=True))

    @property
    def standing(self) -> str:
        """The question, and how far its quorum has got."""
        if self.quorum == 1:
            return self.question
        names = self.approvers
        count = f"{len(names)} of {self.quorum} approvals{': ' if names else ''}{', '.join(names)}."
        return f"{self.question} {count}".strip()


class Vote(TenantModel):
    """One person's approval at a gate."""

    gate = models.ForeignKey(Gate, models.PROTECT, related_name="votes")
    member = models.ForeignKey(Member, models.PROTECT, related_name="+")
    note = models.TextField(blank=True)

    class Meta:
        ordering = ["created_at"]
        constraints = [models.UniqueConstraint(fields=["gate", "member"], name="one_vote_each")]
        triggers = [append_only()]

    def __str__(self) -> str:
        return str(self.member)


class Signal(TenantModel):
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="+")
    run = models.ForeignKey(
        Run, models.PROTECT, null=True, blank=True, related_name="+", help_text="If only for one."
    )
    from_run = models.ForeignKey(Run, models.PROTECT, null=True, blank=True, related_name="+")
    type = models.CharField(max_length=100)
    data = models.JSONField(default=dict, blank=True)
    key = models.CharField(max_length=64)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["environment", "key"], name="one_signal_per_key")
        ]
        indexes = [models.Index(fields=["environment", "type", "created_at"], name="signals_heard")]
        triggers = [append_only()]

    def __str__(self) -> str:
        return self.type
