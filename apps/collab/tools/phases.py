"""The tool that takes a plan. `advance_phase` needs the work tree, so it is the runner's."""

from typing import Annotated

from pydantic import BaseModel, Field, WithJsonSchema

from apps.collab import phases
from apps.collab.targets import MAX_CHARACTERS, WHOLE_TREE, Target
from apps.core.agent_tools import Arguments, session_tool
from apps.core.errors import Invalid
from apps.swarm.callers import Caller

MAX_PATHS = 200

Paths = list[Annotated[str, Field(max_length=MAX_CHARACTERS)]]


class PlanStep(Arguments):
    description: str = Field(min_length=1, max_length=1000)
    inputs: Paths = Field(max_length=MAX_PATHS, description="The files that it reads.")
    outputs: Paths = Field(
        max_length=MAX_PATHS,
        description="The files or folders that it writes, relative to the repository's root.",
    )


class SubmitPlan(Arguments):
    steps: list[Annotated[PlanStep, WithJsonSchema(PlanStep.model_json_schema())]] = Field(
        min_length=3, max_length=7
    )


class PlanTaken(BaseModel):
    phase: str
    next: str


@session_tool
def submit_plan(caller: Caller, arguments: SubmitPlan) -> PlanTaken:
    """Give your plan, and begin to execute it. You may write only its outputs.

    Call it again to change the plan.
    """
    assert caller.session is not None
    steps = [
        phases.Step(step.description, step.inputs, list(map(_output, step.outputs)))
        for step in arguments.steps
    ]
    progress = phases.submit_plan(caller.session.id, steps)
    return PlanTaken(phase=progress.phase, next=phases.NEXT_STEP[progress.phase])


def _output(text: str) -> str:
    if (target := Target.parse(text)) == WHOLE_TREE:
        raise Invalid("invalid", "The whole tree is no output. Name files, or folders in it.")
    return str(target)
