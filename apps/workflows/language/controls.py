"""The nodes that steer a run: the trigger, conditions, loops, groups and gates."""

from datetime import timedelta
from typing import Any, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from apps.workflows.language.grammar import SignalType
from apps.workflows.language.shapes import Label, Name, Shape, Text
from apps.workflows.language.signatures import BLOCKED, DAY, TIMEOUT, Output, Signature

MAX_RETRIES = 20
MAX_AT_ONCE = 20
MAX_ITEMS = 500
DEFAULT = "default"
_YEAR = 366 * DAY


class TriggerStep(Shape):
    trigger_id: Name


class Boolean(Shape):
    mode: Literal["boolean"] = "boolean"
    expression: bool = Field(strict=True, description="An expression that is true or false.")

    templated = ("expression",)


class Switch(Shape):
    mode: Literal["switch"]
    expression: Text = Field(description="An expression whose value names a branch.")
    cases: list[Label] = Field(default=[], max_length=50, description="By default, its branches.")

    templated = ("expression",)


class Loop(Shape):
    max_retries: int = Field(ge=0, le=MAX_RETRIES, strict=True)


class Counted(Output):
    retries: int


class Call(Shape):
    ref: Name = Field(description="One of spec.groups.")
    inputs: dict[Name, Any] = {}
    for_each: list[Any] | None = Field(
        default=None, description="Run it once for each `item`, which `inputs` can use."
    )
    limit: int = Field(default=4, ge=1, le=MAX_AT_ONCE, description="The items at work at once.")
    max_items: int = Field(default=100, ge=1, le=MAX_ITEMS, description="A longer list blocks it.")

    templated = ("for_each",)


class Timed(Shape):
    timeout_seconds: float | None = Field(default=None, gt=0, le=_YEAR)
    timeout_ms: int | None = Field(default=None, gt=0, le=_YEAR * 1000)
    on_timeout: str = Field(
        default="error", pattern=r"^(error|skip|branch:.+)$", description="Or skip, or branch:ID."
    )

    @model_validator(mode="after")
    def _has_one_timeout(self) -> Self:
        if self.timeout_seconds and self.timeout_ms:
            raise ValueError("`timeoutSeconds` and `timeoutMs` say the same thing. Keep one.")
        return self

    @property
    def timeout(self) -> timedelta | None:
        return (
            timedelta(seconds=self.timeout_seconds or 0, milliseconds=self.timeout_ms or 0) or None
        )


class Signoff(Timed):
    role: Literal["member", "admin", "owner"] = Field(
        default="member", description="The least role in the project that may answer."
    )
    quorum: int = Field(default=1, ge=1, le=20, description="The people who must approve.")


class Approval(Signoff):
    prompt: Text = Field(default="", description="What people are asked.")

    templated = ("prompt",)


class OnACommit(Output):
    head_sha: str


class Decided(OnACommit):
    approvers: list[str]


class AwaitSignal(Timed):
    signal_event_type: SignalType
    match: dict[str, Any] = Field(default={}, description="What the signal's data must hold.")

    templated = ("match",)


class Heard(Output):
    signal: str
    data: dict[str, Any]


class Timer(Timed):
    duration_seconds: float | None = Field(default=None, ge=0, le=_YEAR)
    until: AwareDatetime | None = Field(default=None, description="A time with its offset.")

    templated = ("duration_seconds", "until")

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        said = sum(each is not None for each in (self.duration_seconds, self.until))
        if said > 1 or not (said or self.timeout):
            raise ValueError("A timer needs one time. Give `durationSeconds` or `until`.")
        return self


class AwaitCi(Timed):
    checks: list[str] = Field(default=[], max_length=50, description="Beside the required ones.")
    settle_seconds: int = Field(
        default=30, ge=0, le=3600, description="If none is named or required: the wait for more."
    )

    @property
    def timeout(self) -> timedelta:
        return super().timeout or timedelta(minutes=45)


class Preview(Shape):
    project: str = Field(default="", max_length=300)
    timeout_seconds: int = Field(default=1800, ge=1, le=DAY)


class Deployed(OnACommit):
    preview_url: str


CONTROLS = {
    "trigger": Signature(TriggerStep, ("started",), summary="Where a run starts."),
    "boolean": Signature(Boolean, ("yes", "no", BLOCKED), summary="Yes or no.", is_quick=True),
    "switch": Signature(Switch, (DEFAULT, BLOCKED), summary="One of many cases.", is_quick=True),
    "loop": Signature(
        Loop, ("again", "exhausted"), Counted, "Go back, a few times at most.", is_quick=True
    ),
    "group": Signature(Call, ("done", "failed", BLOCKED), summary="Run a group, or fan it out."),
}
GATES = {
    "approval": Signature(
        Approval, ("approved", "rejected", TIMEOUT, BLOCKED), Decided, "Ask people in a role."
    ),
    "ci": Signature(
        AwaitCi,
        ("passed", "failed", "changed", TIMEOUT, BLOCKED),
        OnACommit,
        "Let the forge's CI be the test gate.",
        needs=("pr.open",),
    ),
    "escalation": Signature(Shape, ("retried",), summary="Ask a person for help."),
    "join": Signature(Shape, ("joined",), summary="Wait for parallel branches.", is_quick=True),
    "preview": Signature(
        Preview, ("ready", "failed", BLOCKED), Deployed, "Wait for Vercel.", needs=("pr.open",)
    ),
    "signal": Signature(AwaitSignal, ("received", TIMEOUT, BLOCKED), Heard, "Wait for a signal."),
    "signoff": Signature(
        Signoff, ("approved", "rejected", "changed", TIMEOUT), Decided, "Sign off one commit."
    ),
    "timer": Signature(Timer, ("elapsed", TIMEOUT, BLOCKED), summary="Wait for a time."),
}
