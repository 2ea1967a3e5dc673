"""The built-in verbs' settings and outputs. Their handlers are in `apps.workflows.verbs`."""

from typing import Any, Literal

from pydantic import Field, field_validator

from apps.profiles.arms import Arm
from apps.workflows.language.controls import OnACommit
from apps.workflows.language.grammar import SignalType
from apps.workflows.language.shapes import Name, Ports, Shape, Text
from apps.workflows.language.signatures import BLOCKED, DAY, Output, Signature
from apps.workflows.language.variables import require_harmless


class RepoRef(Shape):
    ref: Literal["project.repo"] = Field(alias="$ref")


class TrackerRef(Shape):
    ref: Literal["project.tracker"] = Field(alias="$ref")


class RepoAction(Shape):
    repo: RepoRef | None = None


class Dispatch(RepoAction):
    card: str = Field(max_length=100, description="Its name, or NAME@VERSION.")
    arms: list[Arm] = Field(default=[], max_length=20)
    prompt: Text = ""
    timeout_seconds: int = Field(default=3600, ge=1, le=DAY)
    stall_seconds: int = Field(default=300, ge=1, le=DAY)
    interactive: bool = False

    templated = ("prompt",)


class Invoke(Dispatch):
    outputs: Ports = Field(default={}, description="What the agent must hand back, as `data`.")


class Dispatched(Output):
    session: str


class Invoked(Dispatched, OnACommit):
    work_type: str


class Check(RepoAction):
    commit: str = ""
    scoped: bool = Field(default=True, description="Run only the suites that the change calls for.")
    rerun: bool = Field(default=True, description="Run a failure once more, to tell a flake.")
    test_base: bool = Field(default=True, description="After a failure, test the base too.")
    timeout_seconds: int = Field(default=1800, ge=1, le=DAY)

    templated = ("commit",)


class Ran(OnACommit):
    exit_code: int
    session: str


class Checked(Ran):
    suites_run: list[str]
    suites_skipped: list[str]
    flaky: bool
    flakes: list[str]
    failures: list[str]
    new_failures: list[str]
    base: Literal["untested", "green", "red", "unknown"]
    flagged: bool
    deleted_tests: list[str]
    skipped_tests: list[str]
    edited_tests: list[str]
    changed_configuration: list[str]


class Compare(RepoAction):
    timeout_seconds: int = Field(
        default=20, ge=1, le=600, description="Then it reports what it has."
    )


class Drifted(OnACommit):
    drifted: bool
    cycles: list[str]
    against_the_grain: list[str]
    incomplete: str


class Command(RepoAction):
    command: str = Field(min_length=1, max_length=10_000, description="For a shell, as it stands.")
    env: dict[str, Text] = Field(default={}, max_length=50, description="Values to hand to it.")
    timeout_seconds: int = Field(default=1800, ge=1, le=DAY)

    templated = ("env",)

    @field_validator("env", mode="before")
    @classmethod
    def _has_harmless_names(cls, env: Any) -> Any:
        """Also while its values are expressions, so that the compiler says so."""
        if isinstance(env, str):
            raise ValueError("write each variable's name out, with an expression as its value")
        for name in env if isinstance(env, dict) else ():
            require_harmless(str(name))
        return env


class ForgeWait(RepoAction):
    timeout_seconds: int = Field(default=6 * 3600, ge=1, le=7 * DAY)


class Opened(OnACommit):
    branch: str


class Merged(Output):
    merge_sha: str


class Close(Shape):
    tracker: TrackerRef | None = None
    comment: Text = ""

    templated = ("comment",)


class Remark(Close):
    comment: Text = Field(min_length=1)


class SubTicket(Shape):
    key: Text = Field(description="Its name in this list.")
    title: Text
    body: Text = ""
    blocked_by: list[Text] = Field(default=[], alias="blocked_by", description="Keys of others.")


class Split(Shape):
    tracker: TrackerRef | None = None
    tickets: list[SubTicket]

    templated = ("tickets",)


class FiledTicket(Output):
    id: str
    key: str
    name: str
    title: str
    url: str


class Filed(Output):
    tickets: list[FiledTicket]
    fault: str


class StartPart(Shape):
    ticket: str = Field(description="The id of one of the ticket's sub-tickets.")
    budget_usd: float | None = Field(
        default=None, gt=0, description="By default, an equal share of what this run has left."
    )

    templated = ("ticket",)


class Started(Output):
    run: str


class Values(Shape):
    values: dict[Name, Any] = Field(description="They become the step's output.")

    templated = ("values",)


class Send(Shape):
    signal_event_type: SignalType
    data: dict[str, Any] = {}

    templated = ("data",)


_TESTED = ("passed", "failed", BLOCKED)
_A_PULL_REQUEST = ("pr.open",)

ACTIONS = {
    "agent.dispatch": Signature(
        Dispatch, ("dispatched", BLOCKED), Dispatched, "Start an agent, and go on at once."
    ),
    "agent.invoke": Signature(Invoke, _TESTED, Invoked, "Give the work to an agent, and wait."),
    "data.set": Signature(Values, ("set", BLOCKED), summary="Work out values.", is_quick=True),
    "pr.checks": Signature(
        ForgeWait,
        ("passed", "failed", "changed", BLOCKED),
        OnACommit,
        "Wait for the required checks.",
        needs=_A_PULL_REQUEST,
    ),
    "pr.merge": Signature(
        ForgeWait,
        ("merged", "moved", "changed", "failed", BLOCKED),
        Merged,
        "Merge the commit that was signed off.",
        needs=(*_A_PULL_REQUEST, "signoff"),
    ),
    "pr.open": Signature(
        RepoAction, ("opened", "changed", BLOCKED), Opened, "Push, and open a pull request."
    ),
    "pr.update": Signature(
        RepoAction,
        ("current", "updated", "changed", "conflict", BLOCKED),
        OnACommit,
        "Merge the base branch in.",
        needs=_A_PULL_REQUEST,
    ),
    "repo.drift": Signature(
        Compare, ("reported", BLOCKED), Drifted, "Report new cycles, and imports against the grain."
    ),
    "repo.run": Signature(Command, _TESTED, Ran, "Run a command in a sandbox."),
    "repo.test": Signature(Check, _TESTED, Checked, "Run the environment's tests."),
    "signal.send": Signature(Send, ("sent", BLOCKED), summary="Send a signal."),
    "ticket.close": Signature(Close, ("closed", BLOCKED), summary="Close the ticket."),
    "ticket.comment": Signature(Remark, ("posted", BLOCKED), summary="Comment on the ticket."),
    "ticket.create": Signature(
        Split, ("filed", "failed", BLOCKED), Filed, "File sub-tickets, with their blockers."
    ),
    "ticket.start": Signature(
        StartPart, ("started", "closed", BLOCKED), Started, "Run this workflow on a sub-ticket."
    ),
}
