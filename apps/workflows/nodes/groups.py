"""A group's step stays open while its calls run, one for each item, each in a lane of its own."""

from typing import Any

from apps.core.errors import Invalid
from apps.core.unit import unit
from apps.workflows.lanes import Lane, Turn
from apps.workflows.language import expressions
from apps.workflows.language.controls import Call
from apps.workflows.language.shapes import conform, type_of_ports
from apps.workflows.language.values import keepable
from apps.workflows.position import Position
from apps.workflows.scope import Scope
from apps.workflows.visit import Asleep, Result, Visit, handles


@handles("group")
def call_group(visit: Visit, config: Call) -> Result:
    step, graph = visit.step, visit.run.revision.graph
    calls = step.output or {"inputs": _inputs_of(visit, config), "started": 0, "ended": {}}
    wanted, ended = len(calls["inputs"]), calls["ended"]
    if len(ended) == wanted:
        return _result_of(visit, [ended[str(place)] for place in range(wanted)])
    first, due = graph.nodes[graph.groups[config.ref].start], min(wanted, len(ended) + config.limit)
    with unit():
        for place in range(calls["started"], due):
            lane = visit.lane.into(Turn(True, step.number, place))
            visit.position.open_step(first, lane, came_from=step.number)
        step.output = calls | {"started": due}
        step.save(update_fields=["output"])
    raise Asleep


def _inputs_of(visit: Visit, config: Call) -> list[dict[str, Any]]:
    ports = visit.run.revision.graph.groups[config.ref].definition.inputs
    items = config.for_each or [] if "forEach" in visit.node.settings else [None]
    if len(items) > config.max_items:
        message = f"{visit.node.name} got {len(items)} items, and takes {config.max_items}."
        raise Invalid("too_many_items", f"{message} Raise its `maxItems`, or give it fewer.")
    names = dict(visit.scope(config.inputs))
    given = (
        expressions.render(config.inputs, names | {"item": item, "index": index})
        for index, item in enumerate(items)
    )
    return keepable([conform(each, ports, "inputs") for each in given], "The inputs")


def _result_of(visit: Visit, calls: list[dict[str, Any]]) -> Result:
    failures = [call["failure"] for call in calls if call["failure"]]
    outcome, reason = ("failed", failures[0]) if failures else ("done", "")
    if "forEach" not in visit.node.settings:
        return Result(outcome, reason, output=calls[0]["outputs"])
    results = [{"outcome": "failed" if c["failure"] else "done", **c["outputs"]} for c in calls]
    return Result(
        outcome,
        reason and f"{len(failures)} of {len(calls)} failed. {reason}",
        output=keepable({"results": results, "failures": len(failures)}, "The results"),
    )


def end_call(position: Position, scope: Lane, group: str, *, failure: str) -> None:
    """Hand a call's outputs to its group's step, and wake that."""
    run, call = position.run, scope.turns[-1]
    ports = run.revision.graph.groups[group].definition.outputs
    written = {name: port.value for name, port in ports.items()}
    outputs = type_of_ports(ports).zero()
    if not failure:
        try:
            values = expressions.render(
                written, Scope(position, scope, group, for_settings=written)
            )
            outputs = keepable(conform(values, ports, "outputs"), "The outputs")
        except Invalid as problem:
            failure = problem.message
    step = next(step for step in position.open if step.number == call.origin)
    step.output["ended"][str(call.place)] = {"outputs": outputs, "failure": failure}
    step.sleeps_until = None
    step.save(update_fields=["output", "sleeps_until"])
