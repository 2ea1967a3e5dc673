"""Check a definition as a whole, and turn it into the graph that the engine walks."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from apps.workflows.language import grammar, registry
from apps.workflows.language.controls import Call, TriggerStep
from apps.workflows.language.flow import Flow
from apps.workflows.language.grammar import GroupDefinition, StepDefinition
from apps.workflows.language.graph import Graph, Group, Node, Start
from apps.workflows.language.mistakes import closest, suggest
from apps.workflows.language.reading import read
from apps.workflows.language.references import References
from apps.workflows.language.source import Location, Source
from apps.workflows.language.steps import UNKNOWN, StepReader


@lru_cache(maxsize=128)
def compile_workflow(text: str) -> Graph:
    """Raises `BadFile`, with every mistake."""
    graph, source = draft(text)
    source.raise_mistakes()
    return graph


@lru_cache(maxsize=128)
def graph_of(text: str) -> Graph:
    """Of a text that compiled when it was stored. No later check can strand its runs."""
    return _Compiler(Source(text)).graph


def draft(text: str) -> tuple[Graph, Source]:
    """As much of a graph as the text has, and its mistakes. Raises `BadFile` if it is no YAML."""
    source = Source(text)
    compiler = _Compiler(source)
    compiler.flow.check()
    References(source, compiler.graph, compiler.flow).check()
    return compiler.graph, source


class _Compiler:
    def __init__(self, source: Source) -> None:
        self.source = source
        if not isinstance(source.data, dict):
            advice = "Start from `rensei workflow template ticket`."
            source.report((), "not_a_workflow", "This is not a workflow definition.", advice)
            source.raise_mistakes()
        definition, data = read(source, grammar.Definition, source.data, ())
        spec = self._spec(data.get("spec"))
        self._check_requirements(definition.requires)
        self.groups = {
            name: read(source, GroupDefinition, each, ("spec", "groups", name))[0]
            for name, each in spec.groups.items()
        }
        self.nodes: dict[str, Node] = {}
        self._read_steps(spec, ("spec", "steps"), group="")
        groups = {name: self._group(name, each) for name, each in self.groups.items()}
        self._check_calls()
        triggers = self._triggers(getattr(definition, "triggers", []))
        starts = [node.id for node in self.nodes.values() if node.type == "trigger"]
        starts += [group.start for group in groups.values() if starts and group.start]
        self.flow = Flow(source, self.nodes, starts)
        metadata = getattr(definition, "metadata", grammar.Metadata.model_construct(name=""))
        self.graph = Graph(
            metadata.name,
            metadata.description,
            metadata.scope.project,
            triggers,
            self.nodes,
            groups,
            self.flow.forks,
        )

    def _spec(self, data: Any) -> grammar.Spec:
        if not isinstance(data, dict):
            return grammar.Spec.model_construct()
        return read(self.source, grammar.Spec, data, ("spec",))[0]

    def _check_requirements(self, requirements: list[grammar.Requirement]) -> None:
        majors = registry.installed().majors
        for index, each in enumerate(requirements):
            name, _, version = each.plugin.partition("@")
            wanted = re.match(r"(>=)?\D*(\d{1,6})", version or each.version)
            place = ("requires", index, "plugin")
            if name not in majors:
                advice = suggest(name, majors) if closest(name, majors) else "Install its package."
                self.source.report(place, "unknown_plugin", f"There is no plugin `{name}`.", advice)
            elif wanted and not (
                int(wanted[2]) <= majors[name] if wanted[1] else int(wanted[2]) == majors[name]
            ):
                message = f"{name} is installed at version {majors[name]}, not {wanted[2]}."
                advice = f"Require {name}@{majors[name]}, or upgrade it."
                self.source.report(place, "wrong_version", message, advice)

    def _group(self, name: str, definition: GroupDefinition) -> Group:
        read_ids = self._read_steps(definition, ("spec", "groups", name, "steps"), group=name)
        return Group(next(iter(read_ids), ""), definition)

    def _read_steps(self, body: Any, place: Location, *, group: str) -> list[str]:
        steps: dict[str, tuple[StepDefinition, Location]] = {}
        for index, data in enumerate(getattr(body, "steps", [])):
            step, at = read(self.source, StepDefinition, data, (*place, index))[0], (*place, index)
            if not hasattr(step, "id"):
                continue
            if steps.setdefault(step.id, (step, at))[1] != at:
                message = f"Two steps have the id {step.id}."
                self.source.report((*at, "id"), "duplicate_id", message, "Rename one.")
        if len(self.nodes) + len(steps) > grammar.MAX_STEPS:
            message = f"A workflow has at most {grammar.MAX_STEPS} steps, with its groups'."
            self.source.report(place, "too_large", message, "Split it.", key=True)
            self.source.raise_mistakes()
        nodes = [
            StepReader(
                self.source, step, at, group=group, siblings=steps, groups=self.groups
            ).node()
            for step, at in steps.values()
        ]
        self.nodes |= {node.id: node for node in nodes}
        return [node.id for node in nodes]

    def _check_calls(self) -> None:
        calls: dict[str, dict[str, Node]] = {name: {} for name in ("", *self.groups)}
        for node in self.nodes.values():
            if isinstance(node.config, Call) and getattr(node.config, "ref", "") in self.groups:
                calls[node.group][node.config.ref] = node
        level, used = {""}, set()
        for _ in range(grammar.MAX_GROUP_DEPTH):
            level = {called for caller in level for called in calls[caller]}
            used |= level
        for node in (node for caller in sorted(level) for node in calls[caller].values()):
            message = (
                f"Groups call one another in a circle, or over {grammar.MAX_GROUP_DEPTH} deep."
            )
            self.source.report((*node.place, "ref"), "endless_cycle", message, "Use a loop.")
            return
        if not any(each.code == "unknown_group" for each in self.source.mistakes):
            for name in self.groups.keys() - used:
                place, message = ("spec", "groups", name), f"No step runs the group {name}."
                self.source.report(place, "unreachable", message, "Use it or remove it.", key=True)

    def _declared(self, written: list[Any]) -> Iterator[Start]:
        for index, data in enumerate(written):
            trigger, _ = read(self.source, grammar.TriggerDefinition, data, ("triggers", index))
            if hasattr(trigger, "id"):
                kind, place = getattr(trigger, "kind", UNKNOWN), ("triggers", index, "config")
                given = trigger.config if kind != UNKNOWN else {}
                shape = grammar.TRIGGERS.get(kind, grammar.Trigger)
                config, settings = read(self.source, shape, given, place)
                yield Start(id=trigger.id, kind=kind, config=config, settings=settings, place=place)

    def _triggers(self, written: list[Any]) -> dict[str, Start]:
        triggers: dict[str, Start] = {}
        for each in self._declared(written):
            if triggers.setdefault(each.id, each) is not each:
                place, message = (*each.place[:-1], "id"), f"Two triggers have the id {each.id}."
                self.source.report(place, "duplicate_id", message, "Rename one.")
        steps = [node for node in self.nodes.values() if isinstance(node.config, TriggerStep)]
        if self.nodes and not steps and all(n.type != UNKNOWN for n in self.nodes.values()):
            advice = "Add {id: start, type: trigger, config: {triggerId: ID}, next: [STEP]}."
            self.source.report(("spec",), "bad_trigger", "No step is a trigger.", advice, key=True)
        for node in steps:
            self._begin_at(node, triggers)
        for name, each in triggers.items():
            if not each.node and len(steps) == 1:
                triggers[name] = replace(each, node=steps[0].id)
            elif not each.node and steps:
                place, message = (*each.place[:-1], "id"), f"No step has the trigger {name}."
                self.source.report(place, "bad_trigger", message, "Add one, or remove it.")
        return triggers

    def _begin_at(self, node: Node, triggers: dict[str, Start]) -> None:
        name, place = getattr(node.config, "trigger_id", ""), (*node.place, "triggerId")
        if node.group:
            advice = "Remove it. A group starts at its first step."
            self.source.report(place, "bad_trigger", "A group has no trigger.", advice)
        elif name in triggers and triggers[name].node:
            advice = f"Keep this one or {triggers[name].node}, and give it a list as `next`."
            self.source.report(place, "bad_trigger", f"Two steps have the trigger {name}.", advice)
        elif name in triggers:
            triggers[name] = replace(triggers[name], node=node.id)
        elif name and triggers:
            message = f"There is no trigger `{name}`."
            self.source.report(place, "bad_trigger", message, suggest(name, triggers))
