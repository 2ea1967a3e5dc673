"""The shape of a workflow definition. The compiler reads each trigger, group and step apart."""

from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import BeforeValidator, Field, field_validator

from apps.workflows.language.mistakes import closest
from apps.workflows.language.shapes import Label, Name, Names, Port, Ports, Shape, Text

MAX_STEPS = 200
MAX_TRIGGERS = 20
MAX_GROUP_DEPTH = 5
END, FAIL = "end", "fail"
"""Where a branch may lead in place of a step, unless a step has that id."""

SignalType = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.:/-]*$", max_length=100)]


class Scope(Shape):
    project: str = Field(default="", description="The slug of the only project that it is for.")


class Metadata(Shape):
    name: Label = Field(min_length=1, max_length=100)
    description: Text = ""
    version: Label = ""
    authored_by: Label = ""
    scope: Scope = Scope.model_construct()


class Requirement(Shape):
    plugin: str = Field(description="Its name, with or without a major version: acme@1.")
    version: Label = ""


def _as_requirement(value: Any) -> Any:
    return {"plugin": value} if isinstance(value, str) else value


class Definition(Shape):
    api_version: Literal["workflow/v1"]
    kind: Literal["WorkflowDefinition"]
    metadata: Metadata
    requires: list[
        Annotated[
            Requirement, BeforeValidator(_as_requirement, json_schema_input_type=str | Requirement)
        ]
    ] = []
    triggers: list[Any] = Field(min_length=1, max_length=MAX_TRIGGERS)
    spec: dict[str, Any]


class Spec(Shape):
    steps: list[Any] = Field(min_length=1, max_length=MAX_STEPS)
    groups: dict[Name, Any] = {}


class GroupOutput(Port):
    value: Any = Field(description="An expression over the group's inputs and steps.")


class GroupDefinition(Shape):
    description: Text = ""
    inputs: Ports = {}
    outputs: dict[Name, GroupOutput] = {}
    steps: list[Any] = Field(min_length=1, max_length=MAX_STEPS, description="The first starts.")


class StepDefinition(Shape):
    id: Name
    type: Literal["trigger", "action", "condition", "gate", "loop", "group"]
    description: Text = ""
    config: dict[str, Any] = {}
    gate_config: dict[str, Any] | None = None
    next: Names = Field(default=[], description="After the usual outcome. Several run at once.")
    branches: dict[str, Names] = Field(default={}, description="Where each outcome leads.")
    default_handle: Label = Field(default="", description="A switch's branch for other values.")
    edge_labels: dict[str, Label] = {}


class TriggerDefinition(Shape):
    id: Name
    kind: Literal["manual", "signal", "webhook", "cron"]
    config: dict[str, Any] = {}


class Trigger(Shape):
    title: Text = Field(default="", description="Of the ticket that each run files.")
    body: Text = ""

    templated: ClassVar[tuple[str, ...]] = ("title", "body")


class Manual(Trigger):
    """A person starts it."""

    inputs: Ports = {}


class Webhook(Trigger):
    """A signed POST starts it."""

    inputs: Ports = Field(default={}, description="What the payload must hold.")
    filter: bool = Field(default=True, description="An expression. Nothing starts if it is false.")

    templated = ("title", "body", "filter")


class SignalTrigger(Webhook):
    """A signal starts it."""

    signal_event_type: SignalType


class Cron(Trigger):
    """The clock starts it."""

    schedule: str = Field(max_length=100, description="Minute, hour, day, month and weekday.")
    timezone: str = "UTC"
    allow_overlap: bool = Field(default=False, description="Start while an earlier run is live.")

    @field_validator("schedule")
    @classmethod
    def _comes_round(cls, schedule: str) -> str:
        advice = 'Give minute, hour, day, month and weekday, as in "0 9 * * 1-5".'
        if len(schedule.split()) != 5:
            raise ValueError(f"A schedule has five fields. {advice}")
        try:
            next(CronSim(schedule, datetime.now(UTC)))
        except (CronSimError, StopIteration) as error:
            raise ValueError(
                f"{error.args[0] if error.args else 'It never comes'}. {advice}"
            ) from None
        return schedule

    @field_validator("timezone")
    @classmethod
    def _is_on_the_map(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (LookupError, OSError, ValueError):
            example = closest(name, available_timezones()) or "Europe/Paris"
            raise ValueError(f"There is no time zone {name}. Use one such as {example}.") from None
        return name


TRIGGERS: dict[str, type[Trigger]] = {
    "manual": Manual,
    "signal": SignalTrigger,
    "webhook": Webhook,
    "cron": Cron,
}
