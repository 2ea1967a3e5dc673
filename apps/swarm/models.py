from typing import Annotated, Any
from uuid import uuid4

from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxValueValidator
from django.db import models
from django.utils import timezone
from pydantic import Field, TypeAdapter

from apps.agents.models import validate_tools
from apps.core.models import TenantModel
from apps.core.text import one_line
from apps.core.validation import check_shape
from apps.orgs.models import Member
from apps.pools.models import Pool
from apps.profiles.models import Budget
from apps.projects.models import Environment, Project
from apps.runner.protocol import message_name
from apps.sessions.models import Session, State
from apps.swarm.ceiling import MOST, QUANTITIES, Grant, Quantity

_name_list: TypeAdapter[list[str]] = TypeAdapter(
    Annotated[list[Annotated[str, Field(pattern=r"^[^\x00]{1,1000}$")]], Field(max_length=200)]
)


def validate_names(value: Any) -> None:
    check_shape(_name_list, value)


def _at_most(quantity: Quantity, help_text: str) -> models.PositiveIntegerField[Any, Any]:
    validators = [MaxValueValidator(MOST[quantity])]
    return models.PositiveIntegerField(
        null=True, blank=True, validators=validators, help_text=help_text
    )


def _only(what: str) -> models.JSONField:
    help_text = f"A list of {what}. Null allows any, and [] none."
    return models.JSONField(null=True, blank=True, validators=[validate_names], help_text=help_text)


class Limiting(TenantModel):
    """Limits on children. One that is left empty is for other scopes to set."""

    LISTS = ("tools", "repositories", "hosts", "models", "pools")
    LIMITS = (*QUANTITIES, *LISTS)

    depth = _at_most("depth", "Generations of children. Zero allows none.")
    children = _at_most("children", "An agent's own children.")
    subtree = _at_most("subtree", "All the agents beneath one.")
    seconds = _at_most("seconds", "How long a child may work.")
    tools = _only("tools")
    repositories = _only("repositories' locations")
    hosts = _only("host:port")
    pools = _only("pools' names")
    models = _only("profiles' names")

    class Meta:
        abstract = True

    def grant(self, scope: str) -> Grant:
        return Grant(scope=scope, **{name: getattr(self, name) for name in self.LIMITS})

    def clean(self) -> None:
        super().clean()
        for name in self.LISTS:
            if (value := getattr(self, name)) is not None:  # Django lets "" and {} pass as blank.
                validate_names(value)
        validate_tools(self.tools or [])


class SpawnLimit(Limiting):
    project = models.ForeignKey(
        Project,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="Empty for the whole org.",
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["org", "project"], name="one_spawn_limit", nulls_distinct=False
            )
        ]

    def __str__(self) -> str:
        return f"Spawn limit of {self.project or 'the org'}"


class SpawnKey(Limiting):
    """Lets an agent on someone's own machine coordinate in one project. Only its hash is kept."""

    PREFIX = "rensei_spawn_"

    member = models.ForeignKey(Member, models.PROTECT, related_name="+")
    name = models.CharField(max_length=100)
    token_hash = models.CharField(max_length=64, unique=True, editable=False)
    ends_with = models.CharField(max_length=4, editable=False)
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="+")
    pool = models.ForeignKey(Pool, models.PROTECT, related_name="+")
    budget = models.OneToOneField(Budget, models.PROTECT, related_name="spawn_key")
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True, blank=True, editable=False)

    def __str__(self) -> str:
        return self.name


class Agent(TenantModel):
    """Whoever has a mailbox: a workflow's stage, a child, or an outside coordinator.

    Its id is the origin of its sessions, so a session that replaces a crashed one has its mail.
    The agents that share a budget are one swarm.
    """

    project = models.ForeignKey(Project, models.PROTECT, related_name="+")
    budget = models.ForeignKey(Budget, models.PROTECT, related_name="agents")
    handle = models.CharField(max_length=100, help_text="Its name, a dot, and its swarm's tag.")
    key = models.OneToOneField(SpawnKey, models.PROTECT, null=True, blank=True)
    session = models.ForeignKey(
        Session, models.PROTECT, null=True, blank=True, related_name="+", help_text="Its latest."
    )
    messages_received = models.PositiveIntegerField(default=0)

    # What it hands down.
    grants = models.JSONField(default=list, blank=True)
    arms = models.JSONField(default=list, blank=True, help_text="Those of its run.")
    test_command = models.TextField(blank=True)

    # A child's place, and what was asked of it.
    parent = models.ForeignKey(
        "self", models.PROTECT, null=True, blank=True, related_name="children"
    )
    ancestors = ArrayField(models.UUIDField(), default=list, blank=True)
    branch = models.CharField(max_length=100, blank=True)
    must_pass_tests = models.BooleanField(default=False)
    hands_to = models.ForeignKey("self", models.PROTECT, null=True, blank=True, related_name="+")

    # How it ended.
    cancelled_because = models.TextField(blank=True)
    outcome = models.CharField(max_length=20, blank=True)
    reason = models.TextField(blank=True)
    commit = models.CharField(max_length=64, blank=True)
    tests = models.CharField(max_length=20, blank=True, help_text="How its commit's tests ended.")
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "handle"], name="one_per_handle")]
        indexes = [
            models.Index(fields=["project"], condition=models.Q(ended_at=None), name="live_agents"),
            models.Index(fields=["org", "created_at"], name="agents_in_order"),
        ]

    def __str__(self) -> str:
        return self.handle

    @property
    def name(self) -> str:
        return self.handle.partition(".")[0]

    @property
    def tag(self) -> str:
        return self.handle.partition(".")[2]

    @property
    def depth(self) -> int:
        return len(self.ancestors)

    @property
    def kind(self) -> str:
        return "outside" if self.key_id else "child" if self.parent_id else "stage"

    @property
    def state(self) -> str:
        if self.ended_at:
            return self.outcome
        if self.session is None:
            return "outside"
        if self.must_pass_tests and self.session.state == State.PASSED:
            return "testing"
        return "running" if self.session.ended_at else self.session.state


class Task(TenantModel):
    """An A2A task: what one agent has asked of another. The task of a child has the child's id."""

    class State(models.TextChoices):
        SUBMITTED = "submitted"
        WORKING = "working"
        INPUT_REQUIRED = "input_required"
        COMPLETED = "completed"
        FAILED = "failed"
        CANCELED = "canceled"
        REJECTED = "rejected"

    OPEN = (State.SUBMITTED, State.WORKING, State.INPUT_REQUIRED)

    asker = models.ForeignKey(Agent, models.PROTECT, related_name="tasks_asked")
    doer = models.ForeignKey(Agent, models.PROTECT, related_name="tasks_given")
    context_id = models.CharField(max_length=200)
    state = models.CharField(max_length=20, choices=State, default=State.SUBMITTED)
    result = models.TextField(blank=True, help_text="The doer's answer, or its question.")
    facts = models.JSONField(default=dict, blank=True, help_text="Measured by the platform.")
    result_id = models.UUIDField(default=uuid4, help_text="For the message that ends the task.")
    updated_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.id.hex[:8]} {self.state}"

    @property
    def is_open(self) -> bool:
        return self.state in self.OPEN

    @property
    def is_an_assignment(self) -> bool:
        """Whether it is what its doer was started for, and so ends only as its doer does."""
        return self.id == self.doer_id

    def was_dispatched_by(self, agent: Agent) -> bool:
        return self.is_an_assignment and self.asker_id == agent.id


class Evidence(models.TextChoices):
    DURABLE = "durable", "durable: it is stored"
    NUDGED = "nudged", "nudged: it was handed over"
    LIVE = "live", "live: it was acknowledged"


class Message(TenantModel):
    class Kind(models.TextChoices):
        GOAL = "goal"
        HANDOFF = "handoff"
        MESSAGE = "message"
        STEERING = "steering"
        RESULT = "result"
        NOTICE = "notice"

    recipient = models.ForeignKey(Agent, models.PROTECT, related_name="mail", db_index=False)
    number = models.PositiveIntegerField(help_text="Its place in the recipient's mailbox.")
    sender = models.ForeignKey(
        Agent, models.PROTECT, null=True, blank=True, related_name="sent", db_index=False
    )
    person = models.ForeignKey(Member, models.PROTECT, null=True, blank=True, related_name="+")
    key = models.CharField(max_length=200, help_text="The sender's own id for it.")
    task = models.ForeignKey(Task, models.PROTECT, null=True, blank=True, related_name="messages")
    kind = models.CharField(max_length=10, choices=Kind)
    text = models.TextField(blank=True)
    facts = models.JSONField(default=dict, blank=True, help_text="Measured by the platform.")
    exchanges = models.PositiveIntegerField(default=0, help_text="Turns that the two have taken.")

    in_prompt = models.BooleanField(default=False, help_text="Its recipient was started with it.")
    announced = models.BooleanField(default=False, help_text="It has cut a wait short.")
    pulled_at = models.DateTimeField(null=True, blank=True, help_text="A tool last returned it.")
    nudged_at = models.DateTimeField(null=True, blank=True)
    live_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["recipient", "number"], name="one_message_per_number"),
            models.UniqueConstraint(fields=["sender", "key"], name="one_message_per_key"),
            models.CheckConstraint(
                condition=(models.Q(sender=None) ^ models.Q(person=None))
                | models.Q(kind="notice", person=None),
                name="one_author",
            ),
        ]
        indexes = [
            models.Index(
                fields=["recipient", "number"], condition=models.Q(live_at=None), name="unread_mail"
            ),
            models.Index(fields=["sender", "recipient", "created_at"], name="mail_between_two"),
        ]

    def __str__(self) -> str:
        return one_line(self.text, 60) or self.kind

    @property
    def name(self) -> str:
        return message_name(self.id)

    @property
    def evidence(self) -> Evidence:
        if self.live_at:
            return Evidence.LIVE
        return Evidence.NUDGED if self.nudged_at else Evidence.DURABLE

    @property
    def author(self) -> str:
        return str(self.sender or self.person or "Rensei")

    @property
    def voice(self) -> str:
        """Who the author is to the recipient."""
        if self.person_id:
            return "person"
        if not self.sender_id:
            return "platform"
        return "parent" if self.sender_id == self.recipient.parent_id else "peer"
