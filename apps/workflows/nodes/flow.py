"""The trigger, conditions, loops and joins."""

from apps.workflows import governor
from apps.workflows.language.controls import DEFAULT, Boolean, Loop, Switch
from apps.workflows.language.shapes import Shape
from apps.workflows.language.signatures import BLOCKED
from apps.workflows.visit import Result, Visit, handles

_REASONS_NAMED = 3


@handles("trigger")
def start(visit: Visit, config: Shape) -> Result | None:
    return Result("started") if governor.admit(visit.run) else None


@handles("boolean")
def decide(visit: Visit, config: Boolean) -> Result:
    return Result("yes" if config.expression else "no")


@handles("switch")
def choose(visit: Visit, config: Switch) -> Result:
    value, node = config.expression, visit.node
    is_a_case = value in node.outcomes and (value != BLOCKED or BLOCKED in node.written)
    return Result(value if is_a_case else DEFAULT)


@handles("join")
def join(visit: Visit, config: Shape) -> Result:
    """It is opened only once its last branch has arrived."""
    return Result("joined")


@handles("loop")
def count_pass(visit: Visit, config: Loop) -> Result:
    """Count from the last time that a person sent the run on. That pass is the first."""
    steps = visit.run.steps
    ours = steps.filter(node=visit.node.id, lane__startswith=visit.lane.scope)
    visits = list(ours.filter(number__gt=visit.run.counted_from).values_list("number", "came_from"))
    if len(visits) <= config.max_retries:
        return Result("again", output={"retries": len(visits)})
    causes = steps.filter(number__in=[before or number - 1 for number, before in visits])
    reasons = list(dict.fromkeys(causes.exclude(reason="").values_list("reason", flat=True)))
    passes = "1 pass" if len(visits) == 1 else f"{len(visits)} passes"
    return Result(
        "exhausted",
        f"Stopped after {passes}. {' '.join(reasons[-_REASONS_NAMED:])}",
        output={"retries": config.max_retries},
    )
