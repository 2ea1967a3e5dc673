"""What each verb, gate and node type is configured with, and how it can end."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from pydantic import Field

from apps.profiles.arms import Arm
from apps.workflows.language.grammar import LoopConfig, Shape, TriggerConfig

BLOCKED = "blocked"
"""Every verb can end so: something is in the way that is no fault of the work."""

_DAY = 86_400


@dataclass(frozen=True)
class Signature:
    config: type[Shape]
    outcomes: tuple[str, ...]
    """The first is the usual one, which `next` follows."""


class RepoRef(Shape):
    ref: Literal["project.repo"] = Field(alias="$ref")


class TrackerRef(Shape):
    ref: Literal["project.tracker"] = Field(alias="$ref")


class Action(Shape):
    action: str

    templated: ClassVar[tuple[str, ...]] = ()
    """The fields that may hold expressions. A command never does, so no ticket can write one."""


class RepoAction(Action):
    repo: RepoRef | None = None


class Invoke(RepoAction):
    card: str = Field(max_length=100)
    arms: list[Arm] = Field(default=[], max_length=20)
    prompt: str = ""
    timeout_seconds: int = Field(default=3600, ge=1, le=_DAY)
    stall_seconds: int = Field(default=300, ge=1, le=_DAY)
    interactive: bool = False

    templated = ("prompt",)


class Check(RepoAction):
    commit: str = ""
    timeout_seconds: int = Field(default=1800, ge=1, le=_DAY)

    templated = ("commit",)


class ForgeWait(RepoAction):
    timeout_seconds: int = Field(default=6 * 3600, ge=1, le=7 * _DAY)


class Close(Action):
    tracker: TrackerRef | None = None
    comment: str = ""

    templated = ("comment",)


class Preview(Shape):
    project: str = Field(default="", max_length=300)
    timeout_seconds: int = Field(default=1800, ge=1, le=_DAY)


VERBS = {
    "agent.invoke": Signature(Invoke, ("passed", "failed", BLOCKED)),
    "repo.test": Signature(Check, ("passed", "failed", BLOCKED)),
    "pr.open": Signature(RepoAction, ("opened", "changed", BLOCKED)),
    "pr.checks": Signature(ForgeWait, ("passed", "failed", "changed", BLOCKED)),
    "pr.update": Signature(RepoAction, ("current", "updated", "changed", "conflict", BLOCKED)),
    "pr.merge": Signature(ForgeWait, ("merged", "moved", "changed", "failed", BLOCKED)),
    "ticket.close": Signature(Close, ("closed", BLOCKED)),
}
GATES = {
    "signoff": Signature(Shape, ("approved", "rejected", "changed")),
    "escalation": Signature(Shape, ("retried",)),
    "preview": Signature(Preview, ("ready", "failed", BLOCKED)),
}
TRIGGER = Signature(TriggerConfig, ("started",))
LOOP = Signature(LoopConfig, ("again", "exhausted"))
