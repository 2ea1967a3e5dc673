"""Whether each expression names what will be there, and gives what its setting takes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from apps.workflows.language import expressions, inference, types
from apps.workflows.language.actions import Values
from apps.workflows.language.controls import DEFAULT, Call
from apps.workflows.language.flow import Flow
from apps.workflows.language.grammar import Cron, Manual, Webhook
from apps.workflows.language.graph import Configured, Graph, Node, Start
from apps.workflows.language.mistakes import suggest
from apps.workflows.language.shapes import type_of_ports
from apps.workflows.language.signatures import BLOCKED
from apps.workflows.language.source import Location, Source
from apps.workflows.language.steps import names_our_data
from apps.workflows.language.types import ANY, INTEGER, STRING, Type, common, record

Names = Mapping[str, Type]

_RUN_FIELDS = ("id", "url", "project", "environment", "branch", "base_branch", "head_sha")
_RUN = record(**dict.fromkeys(_RUN_FIELDS, STRING))
_TICKET = record(
    id=STRING,
    number=INTEGER,
    title=STRING,
    labels=Type("list", items=STRING),
    is_sub_ticket=types.BOOLEAN,
)
_LITERALS = {bool: types.BOOLEAN, int: INTEGER, float: types.NUMBER}


def _data_of(trigger: Start) -> Type:
    match trigger.config:
        case Cron():
            return record(scheduled_at=STRING)
        case Webhook(inputs=ports) if not ports:
            return types.ANY_OBJECT
        case Manual(inputs=ports) | Webhook(inputs=ports):
            return type_of_ports(ports)
    return types.ANY_OBJECT


class References:
    def __init__(self, source: Source, graph: Graph, flow: Flow) -> None:
        self.source, self.graph, self.flow = source, graph, flow
        self.outputs = {node.id: node.output for node in graph.nodes.values()}
        self.certain = flow.certain()
        self.reach = {
            each.id: flow.after([each.node]) for each in graph.triggers.values() if each.node
        }
        self.body = ""

    def check(self) -> None:
        for trigger in self.graph.triggers.values():
            self._check_settings(trigger, {"trigger": record(id=STRING, data=_data_of(trigger))})
        for name in self.flow.order:
            self._check_node(self.graph.nodes[name])
        for name in self.graph.groups:
            self._check_outputs(name)

    def _check_node(self, node: Node) -> None:
        self.body = node.group
        names: Names = {}
        if expressions.holds_one(dict(node.settings)):
            possible = self.flow.before(node.id)
            led_to = (self.graph.nodes[name].targets() for name in (node.id, *possible))
            possible |= {each for to in led_to for each in to if self.graph.nodes[each].goes_back}
            names = self._names(node.group, possible, self.certain[node.id], at=node.id)
        given = self._check_settings(node, names)
        if isinstance(node.config, Call):
            self._check_inputs(node, node.config, names, given.get("forEach"))
        elif isinstance(node.config, Values) and "values" in node.settings:
            values = given.get("values") or self._type_of(node.settings["values"], {}, node.place)
            fields = {**node.output.fields, **{k: v.bounded() for k, v in values.fields.items()}}
            self.outputs[node.id] = Type("object", values.items, fields)
        elif node.kind == "switch":
            self._check_cases(node, given.get("expression", ANY))

    def _names(self, group: str, possible: set[str], certain: set[str], *, at: str = "") -> Names:
        steps = [each for each in self.graph.nodes.values() if each.id in possible]
        steps = [each for each in steps if each.group == group]
        nodes = Type(
            "object",
            fields={each.name: record(output=self.outputs[each.id]) for each in steps},
            optional=frozenset(each.name for each in steps if each.id not in certain),
        )
        triggers = self.graph.triggers.values()
        starting = [each for each in triggers if group or at in self.reach.get(each.id, ())]
        data = common(*map(_data_of, starting)) if starting else types.ANY_OBJECT
        data = replace(data, fields={**data.fields, "ticket": _TICKET})
        ids = Type("string", choices=tuple(self.graph.triggers))
        names = {"trigger": record(id=ids, data=data), "nodes": nodes, "run": _RUN}
        if group:
            names["inputs"] = type_of_ports(self.graph.groups[group].definition.inputs)
        return names

    def _check_settings(self, owner: Configured, names: Names) -> dict[str, Type]:
        wanted, found = types.taken_by(type(owner.config)).fields, {}
        for key, value in owner.settings.items():
            place = (*owner.place, key)
            if key in owner.templates:
                found[key] = self._type_of(value, names, place)
                self._require_fit(found[key], wanted[key], key, place)
            elif names_our_data(value) and key in wanted and key != "inputs":
                advice = "Write the value itself."
                if key in ("command", "arms"):
                    advice = 'Pass the value in the `env` of `repo.run`, and write "$NAME".'
                self.source.report(place, "fixed_setting", f"`{key}` takes no expression.", advice)
        return found

    def _require_fit(self, given: Type, wanted: Type, name: str, place: Location) -> None:
        for message, advice in given.misfits(wanted, name):
            self.source.report(place, "wrong_type", message, advice)

    def _check_inputs(self, node: Node, call: Call, names: Names, over: Type | None) -> None:
        if (group := self.graph.groups.get(getattr(call, "ref", ""))) is None:
            return
        if "forEach" in node.settings:
            over = over or self._type_of(node.settings["forEach"], {}, node.place)
            names = {**names, "item": over.items or ANY, "index": INTEGER}
        place = (*node.place, "inputs")
        wanted = type_of_ports(group.definition.inputs, wanted=True)
        self._require_fit(self._type_of(call.inputs, names, place), wanted, "inputs", place)

    def _check_outputs(self, name: str) -> None:
        """They are worked out where the group ends well."""
        self.body = name
        steps = [each for each in self.graph.nodes.values() if each.group == name]
        lasts = [each.id for each in steps if each.ends_well_on and not each.goes_back]
        everything = {each.id for each in steps}
        certain = everything.intersection(*(self.certain[last] | {last} for last in lasts))
        names = self._names(name, everything, certain)
        for key, output in self.graph.groups[name].definition.outputs.items():
            place = ("spec", "groups", name, "outputs", key, "value")
            given = self._type_of(output.value, names, place)
            self._require_fit(given, output.as_type(wanted=True), key, place)

    def _check_cases(self, node: Node, given: Type) -> None:
        cases = [each for each in node.outcomes if each not in (DEFAULT, BLOCKED)]
        values = ("true", "false") if given.kind == "boolean" else given.choices
        step = node.place[:-1]
        for case in (each for each in cases if values and each not in values):
            place, advice = (*step, "branches", case), suggest(case, values)
            self.source.report(place, "unknown_outcome", f"It is never `{case}`.", advice, key=True)
        missed = [each for each in values if each not in (*cases, *node.edges)]
        if DEFAULT not in node.written and (missed or not values):
            message = f"{node.name} has no branch for `{missed[0] if missed else DEFAULT}`."
            advice = "Lead `default` to a step, to `end` or to `fail`."
            self.source.report((*step, "branches"), "missing_branch", message, advice, key=True)

    def _type_of(self, value: Any, names: Names, place: Location) -> Type:
        match value:
            case dict():
                return record(**{k: self._type_of(v, names, (*place, k)) for k, v in value.items()})
            case list():
                members = (self._type_of(v, names, (*place, n)) for n, v in enumerate(value))
                return Type("list", items=common(*members))
            case str() if "{{" in value:
                return self._type_of_text(value, names, place)
            case str():
                return Type("string", choices=(value,))
        return _LITERALS.get(type(value), ANY)

    def _type_of_text(self, text: str, names: Names, place: Location) -> Type:
        if "{{" in expressions.EXPRESSION.sub("", text):
            message = f"`{{{{` is not closed within {expressions.MAX_CHARACTERS} characters."
            advice = "Close it with `}}`. For the braces themselves, write {{ '{{' }}."
            self.source.report(place, "bad_expression", message, advice)
            return ANY
        found = [self._infer(each, names, place) for each in expressions.EXPRESSION.findall(text)]
        return STRING if expressions.alone_in(text) is None else found[0]

    def _infer(self, expression: str, names: Names, place: Location) -> Type:
        try:
            return inference.type_of(expression, names)
        except inference.Untyped as fault:
            self.source.report(place, fault.code, fault.message, fault.suggestion)
        except inference.Absent as absent:
            self.source.report(place, *self._why_absent(absent))
        return ANY

    def _why_absent(self, absent: inference.Absent) -> tuple[str, str, str]:
        path, key = absent.path, absent.key
        if key in absent.holder.optional:
            what = (
                f"{key} has not always run" if path == "nodes" else f"`{key}` is not always given"
            )
            test = f'"{key}" in {path}' if "-" in key else f"has({path}.{key})"
            return "not_upstream", f"{what} by now.", f"Write `{test} ? ... : ...`."
        if path != "nodes":
            return "unknown_field", f"`{path}` has no `{key}`.", suggest(key, absent.holder.fields)
        steps = [each.name for each in self.graph.nodes.values() if each.group == self.body]
        if key in steps:
            advice = "Use a step that leads here, or join the branches first."
            return "not_upstream", f"{key} does not come before this step.", advice
        hyphened = next((each for each in steps if each.startswith(f"{key}-")), None)
        advice = f'Write nodes["{hyphened}"].' if hyphened else suggest(key, steps)
        return "unknown_step", f"There is no step `{key}`.", advice
