"""The shape of a workflow definition."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

MAX_STEPS = 200
MAX_RETRIES = 20

Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]*$", max_length=60)]


class Shape(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", alias_generator=to_camel)


class Metadata(Shape):
    name: str = Field(min_length=1, max_length=100)
    description: str = ""
    version: str | float = ""


class Trigger(Shape):
    id: Name
    kind: Literal["manual", "signal"]
    config: dict[str, Any] = {}


class GateConfig(Shape):
    gate_type: Literal["signoff", "escalation", "preview"]


class StepDefinition(Shape):
    id: Name
    type: Literal["trigger", "action", "gate", "loop"]
    config: dict[str, Any] = {}
    gate_config: GateConfig | None = None
    next: list[Name] = Field(default=[], max_length=1)
    branches: dict[str, Name] = {}


class Spec(Shape):
    steps: list[StepDefinition] = Field(min_length=1, max_length=MAX_STEPS)


class Definition(Shape):
    api_version: Literal["workflow/v1"]
    kind: Literal["WorkflowDefinition"]
    metadata: Metadata
    triggers: list[Trigger] = Field(min_length=1)
    spec: Spec


class TriggerConfig(Shape):
    trigger_id: Name


class LoopConfig(Shape):
    max_retries: int = Field(ge=0, le=MAX_RETRIES, strict=True)
