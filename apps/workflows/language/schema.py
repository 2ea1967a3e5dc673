"""The grammar as a JSON Schema, for editors. The compiler checks more than a schema can."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from apps.workflows.language import grammar, registry
from apps.workflows.language.actions import ACTIONS
from apps.workflows.language.controls import CONTROLS, GATES
from apps.workflows.language.shapes import Port, Shape
from apps.workflows.language.signatures import Signature

Json = dict[str, Any]

_HOLDS_AN_EXPRESSION = {"$ref": "#/$defs/Expression"}
_EXPRESSION = {
    "anyOf": [
        {"type": "string", "pattern": r"\{\{"},
        {"type": "array", "contains": _HOLDS_AN_EXPRESSION},
        {"type": "object", "not": {"additionalProperties": {"not": _HOLDS_AN_EXPRESSION}}},
    ]
}


def workflow_schema() -> Json:
    return _Writer().whole()


def _when(path: list[str], value: Json, then: Json) -> Json:
    for key in reversed(path):
        value = {"properties": {key: value}, "required": [key]}
    return {"if": value, "then": {"properties": then}}


def _spellings_of(verb: str) -> str:
    """A pattern for its name, with or without the version that `registry.unpinned` takes off."""
    plugin, _, own = (part.replace(".", r"\.") for part in verb.partition("."))
    ours = rf"({registry.OURS}@\d+:)?" if verb in ACTIONS else ""
    return rf"^({ours}{plugin}\.|{plugin}@\d+:({plugin}\.)?){own}$"


class _Writer:
    def __init__(self) -> None:
        self.verbs = registry.installed().verbs
        signatures = [*self.verbs.values(), *GATES.values(), *CONTROLS.values()]
        parts: list[type[BaseModel]] = [
            grammar.Definition,
            grammar.Spec,
            grammar.GroupDefinition,
            Port,
        ]
        parts += [grammar.StepDefinition, grammar.TriggerDefinition, *grammar.TRIGGERS.values()]
        shapes = [*parts, *(each.config for each in signatures)]
        refs, schema = models_json_schema([(each, "validation") for each in shapes])
        self.refs = {shape: ref for (shape, _), ref in refs.items()}
        self.known: Json = schema["$defs"]

    def _of(self, shape: type[BaseModel]) -> Json:
        return self.known[self.refs[shape]["$ref"].rpartition("/")[2]]

    def _settings(self, shape: type[Shape], **more: Json) -> Json:
        schema = self._of(shape)
        properties = dict(schema["properties"])
        for key in shape.templated_keys():
            written = {"type": "string"} if key == "expression" else _HOLDS_AN_EXPRESSION
            properties[key] = {**_about(properties[key]), "anyOf": [properties[key], written]}
        return schema | {"properties": properties | more}

    def whole(self) -> Json:
        steps = {"items": self.refs[grammar.StepDefinition]}
        self._of(grammar.StepDefinition)["allOf"] = self._kinds_of_step()
        self._of(grammar.TriggerDefinition)["allOf"] = [
            _when(["kind"], {"const": kind}, {"config": self._settings(shape)})
            for kind, shape in grammar.TRIGGERS.items()
        ]
        self._of(grammar.GroupDefinition)["properties"]["steps"] |= steps
        spec = self._of(grammar.Spec)["properties"]
        spec["steps"] |= steps
        spec["groups"] = {
            "type": "object",
            "additionalProperties": self.refs[grammar.GroupDefinition],
        }
        top = self._of(grammar.Definition)
        top["properties"]["triggers"]["items"] = self.refs[grammar.TriggerDefinition]
        top["properties"]["spec"] = self.refs[grammar.Spec]
        port = self._of(Port)
        self.known["Port"] = {"anyOf": [port["properties"]["type"], port]}
        return {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            **top,
            "title": "Rensei workflow",
            "$defs": self.known | {"Expression": _EXPRESSION},
        }

    def _kinds_of_step(self) -> list[Json]:
        pinned = {"type": "string", "pattern": "|".join(map(_spellings_of, self.verbs))}
        verb, gate = {"anyOf": [{"enum": list(self.verbs)}, pinned]}, {"enum": list(GATES)}
        conditions = [self._settings(CONTROLS[kind].config) for kind in ("boolean", "switch")]
        by_type: dict[str, Json] = {
            "action": {"config": {"properties": {"action": verb}, "required": ["action"]}},
            "gate": {"gateConfig": {"properties": {"gateType": gate}, "required": ["gateType"]}},
            "condition": {"config": {"anyOf": conditions}},
            **{
                k: {"config": self._settings(CONTROLS[k].config)}
                for k in ("trigger", "loop", "group")
            },
        }
        return [
            *(_when(["type"], {"const": name}, then) for name, then in by_type.items()),
            *(self._verb(name, each) for name, each in self.verbs.items()),
            *(self._gate(name, each) for name, each in GATES.items()),
        ]

    def _verb(self, name: str, verb: Signature) -> Json:
        spelt = {"type": "string", "pattern": _spellings_of(name)}
        settings = self._settings(verb.config, action={"description": verb.summary})
        return _when(["config", "action"], spelt, {"config": settings})

    def _gate(self, name: str, gate: Signature) -> Json:
        """Its settings may stand under either key, so neither is held to those that it needs."""
        described = {"gateType": {"description": gate.summary}}
        sections: Json = {
            key: self._settings(gate.config, **described) | {"required": []}
            for key in ("gateConfig", "config")
        }
        return _when(["gateConfig", "gateType"], {"const": name}, sections)


def _about(schema: Json) -> Json:
    return {key: schema[key] for key in ("description", "default") if key in schema}
