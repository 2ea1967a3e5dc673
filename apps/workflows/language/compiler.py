"""Check a definition as a whole, and turn it into the graph that the engine walks."""

import graphlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import pydantic

from apps.workflows.language import expressions, signatures
from apps.workflows.language.grammar import Definition, Shape, StepDefinition, TriggerConfig
from apps.workflows.language.signatures import Action, Signature
from apps.workflows.language.source import Location, Source

S = TypeVar("S", bound=Shape)


@dataclass(frozen=True)
class Node:
    id: str
    type: str
    kind: str
    """An action's verb or a gate's type. For the other nodes, their type again."""
    config: Shape
    usual_outcome: str
    edges: Mapping[str, str]


@dataclass(frozen=True)
class Graph:
    name: str
    start: str
    nodes: Mapping[str, Node]
    signals: frozenset[str]
    """The `signalEventType` of each of its signal triggers."""

    def configs(self, shape: type[S]) -> list[S]:
        return [node.config for node in self.nodes.values() if isinstance(node.config, shape)]

    def as_json(self) -> dict[str, Any]:
        nodes = self.nodes.values()
        return {
            "name": self.name,
            "start": self.start,
            "nodes": [{"id": node.id, "type": node.type, "kind": node.kind} for node in nodes],
            "edges": [
                {"from": node.id, "on": outcome, "to": target}
                for node in nodes
                for outcome, target in node.edges.items()
            ],
        }


@lru_cache(maxsize=64)
def compile_workflow(text: str) -> Graph:
    """Raises `BadWorkflow`, with its line, at the first mistake."""
    return _Compiler(Source(text)).graph()


class _Compiler:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.definition = self._parse(Definition, source.data, ())
        self.places: dict[str, Location] = {}
        for index, step in enumerate(self.definition.spec.steps):
            place = ("spec", "steps", index)
            if self.places.setdefault(step.id, place) != place:
                raise source.mistake(place, f"Two steps have the id {step.id}. Rename one.")

    def graph(self) -> Graph:
        nodes = {step.id: self._node(step) for step in self.definition.spec.steps}
        starts = [node.id for node in nodes.values() if node.type == "trigger"]
        if len(starts) != 1:
            raise self.source.mistake(("spec",), "A workflow needs exactly one trigger step.")
        self._require_reachable(nodes, starts[0])
        self._require_counted_cycles(nodes)
        triggers = (each for each in self.definition.triggers if each.kind == "signal")
        signals = frozenset(str(each.config.get("signalEventType")) for each in triggers)
        return Graph(self.definition.metadata.name, starts[0], nodes, signals)

    def _mistake(self, step_id: str, mistake: str, *within: str) -> Exception:
        return self.source.mistake((*self.places[step_id], *within), mistake)

    def _parse(self, shape: type[S], data: Any, place: Location) -> S:
        try:
            return shape.model_validate(data)
        except pydantic.ValidationError as error:
            # A misspelt key is both unknown and missing, and the unknown one has the line.
            finding = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        name = next((part for part in reversed(finding["loc"]) if isinstance(part, str)), "config")
        mistakes = {
            "extra_forbidden": f"`{name}` is not a setting here. Check its spelling and indent.",
            "missing": f"`{name}` is missing.",
        }
        mistake = mistakes.get(finding["type"], f"`{name}`: {finding['msg']}.")
        raise self.source.mistake((*place, *finding["loc"]), mistake)

    def _signature(self, step: StepDefinition) -> tuple[str, Signature]:
        if (step.type == "gate") != (step.gate_config is not None):
            raise self._mistake(step.id, "A gate needs a `gateConfig`, and no other step has one.")
        if step.gate_config:
            return step.gate_config.gate_type, signatures.GATES[step.gate_config.gate_type]
        if step.type != "action":
            return step.type, signatures.LOOP if step.type == "loop" else signatures.TRIGGER
        verb = str(step.config.get("action"))
        if verb not in signatures.VERBS:
            mistake = f"There is no action {verb}. Use one of: {', '.join(signatures.VERBS)}."
            raise self._mistake(step.id, mistake, "config", "action")
        return verb, signatures.VERBS[verb]

    def _node(self, step: StepDefinition) -> Node:
        kind, signature = self._signature(step)
        config = self._parse(signature.config, step.config, (*self.places[step.id], "config"))
        if isinstance(config, Action):
            self._check_expressions(step, config)
        declared = [trigger.id for trigger in self.definition.triggers]
        if isinstance(config, TriggerConfig) and config.trigger_id not in declared:
            mistake = f"There is no trigger {config.trigger_id}. Use: {', '.join(declared)}."
            raise self._mistake(step.id, mistake, "config")
        edges = self._edges(step, signature.outcomes)
        return Node(step.id, step.type, kind, config, signature.outcomes[0], edges)

    def _check_expressions(self, step: StepDefinition, config: Action) -> None:
        for field in config.templated:
            try:
                unknown = expressions.nodes_named_in(getattr(config, field)) - set(self.places)
            except ValueError as error:
                raise self._mistake(step.id, f"`{field}`: {error}.", "config", field) from None
            if unknown:
                raise self._mistake(step.id, f"There is no step {min(unknown)}.", "config", field)

    def _edges(self, step: StepDefinition, outcomes: tuple[str, ...]) -> dict[str, str]:
        if step.next and outcomes[0] in step.branches:
            mistake = f"`next` and the branch `{outcomes[0]}` say the same thing. Keep one."
            raise self._mistake(step.id, mistake, "next")
        edges = ({outcomes[0]: step.next[0]} if step.next else {}) | step.branches
        for outcome, target in edges.items():
            within = ("branches", outcome) if outcome in step.branches else ("next",)
            if outcome not in outcomes:
                mistake = f"{step.id} never ends `{outcome}`. Use: {', '.join(outcomes)}."
                raise self._mistake(step.id, mistake, *within)
            if target not in self.places:
                raise self._mistake(step.id, f"There is no step {target}.", *within)
        return edges

    def _require_reachable(self, nodes: Mapping[str, Node], start: str) -> None:
        reached = [start]
        for node_id in reached:
            reached.extend(set(nodes[node_id].edges.values()).difference(reached))
        for node_id in nodes:
            if node_id not in reached:
                raise self._mistake(node_id, f"Nothing leads to {node_id}. Link or remove it.")

    def _require_counted_cycles(self, nodes: Mapping[str, Node]) -> None:
        """Only a loop's `again` counts its passes, so without those edges no cycle may remain."""
        uncounted = {
            node.id: [target for outcome, target in node.edges.items() if outcome != "again"]
            for node in nodes.values()
        }
        try:
            graphlib.TopologicalSorter(uncounted).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            mistake = f"The cycle {' -> '.join(cycle)} could run for ever. Lead it through a loop."
            raise self._mistake(cycle[0], mistake) from None
