"""The canvas's edits. Each changes a workflow's data, and `splicing` makes its text follow."""

import re
from collections.abc import Collection
from copy import deepcopy
from itertools import count
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from apps.core.errors import Invalid
from apps.core.text import one_line
from apps.core.validation import shaped
from apps.workflows.language import links, registry, splicing
from apps.workflows.language.compiler import draft
from apps.workflows.language.controls import CONTROLS, GATES
from apps.workflows.language.grammar import END, FAIL, TRIGGERS
from apps.workflows.language.graph import Node
from apps.workflows.language.links import Json, put, put_in
from apps.workflows.language.mistakes import suggest
from apps.workflows.language.source import Location

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,59}")
_FIRST_SETTINGS: dict[str, Json] = {
    "boolean": {"expression": "{{ true }}"},
    "switch": {"mode": "switch", "expression": "{{ trigger.id }}"},
    "group": {"ref": "group"},
    "loop": {"maxRetries": 2},
    "cron": {"schedule": "0 9 * * 1-5"},
}


class Edit(BaseModel):
    model_config = ConfigDict(extra="forbid")

    do: Literal["add", "set", "describe", "lead", "label", "rename", "remove"]
    what: Literal["step", "trigger", "group", "workflow"] = "step"
    id: str = Field(default="", description="For `add`, the step that the new one follows.")
    key: str = Field(default="", description="A setting, or an outcome.")
    value: Any = Field(default=None, description="A setting's value, a label, a name or a kind.")
    to: list[str] = []
    group: str = Field(default="", description="Where a step that follows none is added.")


def apply(text: str, asked: Any) -> tuple[str, str]:
    """The new text, and the id that the subject of the edit now has."""
    edit, document = shaped(asked, Edit), _Document(text)
    if (carry_out := getattr(document, f"{edit.do}_{edit.what}", None)) is None:
        raise Invalid("invalid", f"One cannot {edit.do} a {edit.what}. Edit the YAML.")
    subject = carry_out(edit) or edit.id
    return splicing.rewrite(text, document.before, document.data), subject


def _free_name(stem: str, taken: Collection[str]) -> str:
    names = (stem if n == 1 else f"{stem}_{n}" for n in count(1))
    return next(name for name in names if name not in (*taken, END, FAIL))


def _require_free(name: Any, taken: Collection[str]) -> str:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        advice = "Use up to 60 letters, digits, _ and -, and start with a letter."
        raise Invalid("invalid", f"`{one_line(str(name), 60)}` is no name. {advice}")
    if name in (*taken, END, FAIL):
        raise Invalid("duplicate_id", f"The name {name} is taken. Choose another.")
    return name


def _require_known(name: Any, known: Collection[str], noun: str) -> str:
    if not (isinstance(name, str) and name in known):
        advice = suggest(str(name), known, otherwise="Add one first.")
        raise Invalid("invalid", f"There is no {noun} `{one_line(str(name), 60)}`. {advice}")
    return name


class _Document:
    def __init__(self, text: str) -> None:
        self.graph, source = draft(text)
        self.before, self.data = source.data, deepcopy(source.data)
        for each in source.mistakes:
            if each.code in ("duplicate_key", "duplicate_id", "unquoted_expression"):
                raise Invalid("cannot_edit", f"Correct line {each.line} first: {each.message}")

    def _at(self, place: Location, kind: type = dict) -> Any:
        if not isinstance(found := links.value_at(self.data, place), kind):
            raise Invalid("cannot_edit", f"Correct `{'.'.join(map(str, place))}` in the YAML.")
        return found

    def _node(self, name: str) -> Node:
        return self.graph.nodes[_require_known(name, self.graph.nodes, "step")]

    def _step(self, node: Node) -> Json:
        return self._at(node.place[:-1])

    def _body(self, group: str) -> list[Node]:
        return [each for each in self.graph.nodes.values() if each.group == group]

    def _steps(self, group: str) -> list[Any]:
        return self._at(("spec", "groups", group, "steps") if group else ("spec", "steps"), list)

    def _trigger(self, name: str) -> Json:
        known = self.graph.triggers
        return self._at(known[_require_known(name, known, "trigger")].place[:-1])

    def _group(self, name: str) -> Json:
        return self._at(("spec", "groups", _require_known(name, self.graph.groups, "group")))

    def _follow(self, key: str, old: str, new: str) -> None:
        for node in self.graph.nodes.values():
            if node.type in ("trigger", "group") and node.settings.get(key) == old:
                put_in(self._step(node), "config", key, new)

    def add_step(self, edit: Edit) -> str:
        """After an outcome of another step, it takes over where that led."""
        before = self._node(edit.id) if edit.id else None
        group = before.group if before else edit.group
        step, outcomes = self._new_step(edit.value, group)
        steps = self._steps(group)
        if before is None:
            steps.append(step)
        else:
            outcome = _require_known(edit.key, before.outcomes, "outcome")
            unsaid = None if outcome in before.ends_well_on else [FAIL]
            if onward := links.leads_of(before).get(outcome, unsaid):
                self._lead_on(step, outcomes, onward)
            links.lead(self._step(before), before, outcome, [step["id"]])
            steps.insert(int(before.place[-2]) + 1, step)
        return f"{group}/{step['id']}".lstrip("/")

    def _lead_on(self, step: Json, outcomes: tuple[str, ...], to: list[str]) -> None:
        if step["type"] in ("condition", "loop"):
            outcome = "exhausted" if step["type"] == "loop" else outcomes[0]
            put_in(step, "branches", outcome, to[0] if len(to) == 1 else to)
        else:
            step["next"] = to

    def _new_step(self, kind: Any, group: str) -> tuple[Json, tuple[str, ...]]:
        verbs = registry.installed().verbs
        known = {**verbs, **GATES, **CONTROLS}
        kind = _require_known(kind, known, "kind of step")
        stem = "condition" if kind == "boolean" else kind.rpartition(".")[2]
        step: Json = {"id": _free_name(stem, [each.name for each in self._body(group)])}
        if kind in verbs:
            step |= {"type": "action", "config": {"action": kind}}
        elif kind in GATES:
            step |= {"type": "gate", "gateConfig": {"gateType": kind}}
        elif kind in ("boolean", "switch"):
            ends = dict.fromkeys(["yes", "no"] if kind == "boolean" else ["default"], END)
            step |= {"type": "condition", "config": dict(_FIRST_SETTINGS[kind]), "branches": ends}
        else:
            step["type"] = kind
            put(step, "config", _FIRST_SETTINGS.get(kind))
        return step, known[kind].outcomes

    def set_step(self, edit: Edit) -> None:
        node = self._node(edit.id)
        step = self._step(node)
        is_in_config = isinstance(step.get("config"), dict) and edit.key in step["config"]
        section = "config" if is_in_config else str(node.place[-1])
        put_in(step, section, edit.key, edit.value)

    def describe_step(self, edit: Edit) -> None:
        put(self._step(self._node(edit.id)), "description", edit.value)

    def lead_step(self, edit: Edit) -> None:
        """A switch takes any outcome, which is then one of its cases."""
        node = self._node(edit.id)
        if node.kind != "switch":
            _require_known(edit.key, [*node.outcomes, *node.written], "outcome")
        known = [*(each.name for each in self._body(node.group)), END, FAIL]
        for name in edit.to:
            _require_known(name, known, "step")
        step, cases = self._step(node), node.settings.get("cases")
        links.lead(step, node, edit.key, list(dict.fromkeys(edit.to)))
        if cases and isinstance(cases, list) and edit.to and edit.key not in node.outcomes:
            put_in(step, "config", "cases", [*cases, edit.key])

    def label_step(self, edit: Edit) -> None:
        put_in(self._step(self._node(edit.id)), "edgeLabels", edit.key, edit.value)

    def rename_step(self, edit: Edit) -> str:
        node = self._node(edit.id)
        body = self._body(node.group)
        old, new = node.name, _require_free(edit.value, [each.name for each in body])
        self._step(node)["id"] = new
        for each in body:
            links.redirect(step := self._step(each), old, [new])
            for section in links.sections_of(step):
                section.update(links.with_step_renamed(section, old, new))
                bare = section.get("expression")
                if each.type == "condition" and isinstance(bare, str) and "{{" not in bare:
                    section["expression"] = links.renamed_in(bare, old, new)
        if node.group and "outputs" in (group := self._group(node.group)):
            group["outputs"] = links.with_step_renamed(group["outputs"], old, new)
        return f"{node.group}/{new}".lstrip("/")

    def remove_step(self, edit: Edit) -> None:
        """What led to a step that simply goes on now leads where it did."""
        node = self._node(edit.id)
        if len(body := self._body(node.group)) == 1:
            raise Invalid("last_step", "This is the only step here. Add another first.")
        goes_on = node.type in ("action", "gate", "group")
        onward = node.edges.get(node.outcomes[0], ()) if goes_on else ()
        fails = goes_on and not onward and node.outcomes[0] not in node.ends_well_on
        for each in body:
            names = [self.graph.nodes[to].name for to in onward if to not in (each.id, node.id)]
            links.redirect(self._step(each), node.name, [FAIL] if fails else names)
        del self._steps(node.group)[int(node.place[-2])]

    def add_trigger(self, edit: Edit) -> str:
        kind = _require_known(edit.value, TRIGGERS, "kind of trigger")
        trigger = {"id": (name := _free_name(kind, self.graph.triggers)), "kind": kind}
        put(trigger, "config", _FIRST_SETTINGS.get(kind))
        self._at(("triggers",), list).append(trigger)
        return name

    def set_trigger(self, edit: Edit) -> None:
        put_in(self._trigger(edit.id), "config", edit.key, edit.value)

    def rename_trigger(self, edit: Edit) -> str:
        self._trigger(edit.id)["id"] = name = _require_free(edit.value, self.graph.triggers)
        self._follow("triggerId", edit.id, name)
        return name

    def remove_trigger(self, edit: Edit) -> None:
        trigger, triggers = self._trigger(edit.id), self.graph.triggers
        if len(triggers) == 1:
            raise Invalid("last_trigger", "A workflow needs a trigger. Add another first.")
        self._at(("triggers",), list).remove(trigger)
        for name, each in triggers.items():
            if name != edit.id and each.node == triggers[edit.id].node:
                self._follow("triggerId", edit.id, name)

    def add_group(self, edit: Edit) -> str:
        name = _free_name("group", self.graph.groups)
        first = {"id": "first", "type": "action", "config": {"action": "data.set", "values": {}}}
        put_in(self._at(("spec",)), "groups", name, {"steps": [first]})
        return name

    def set_group(self, edit: Edit) -> None:
        put(self._group(edit.id), edit.key, edit.value)

    def rename_group(self, edit: Edit) -> str:
        self._group(edit.id)
        name, spec = _require_free(edit.value, self.graph.groups), self._at(("spec",))
        self._follow("ref", edit.id, name)
        spec["groups"] = {name if k == edit.id else k: v for k, v in spec["groups"].items()}
        return name

    def remove_group(self, edit: Edit) -> None:
        self._group(edit.id)
        put_in(self.data["spec"], "groups", edit.id, None)

    def set_workflow(self, edit: Edit) -> None:
        put_in(self.data, "metadata", edit.key, edit.value)
