"""The grammar as a JSON Schema, for editors. The compiler checks more than a schema can."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from apps.workflows.language import grammar, registry
from apps.workflows.language.controls import CONTROLS, GATES
from apps.workflows.language.shapes import Port, Shape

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
        verb = {"anyOf": [{"enum": list(self.verbs)}, {"type": "string", "pattern": r"@\d+:"}]}
        conditions = [self._settings(CONTROLS[kind].config) for kind in ("boolean", "switch")]
        by_type: dict[str, Json] = {
            "action": {"config": {"properties": {"action": verb}, "required": ["action"]}},
            "gate": {"gateConfig": {"properties": {"gateType": {"enum": list(GATES)}}}},
            "condition": {"config": {"anyOf": conditions}},
            **{
                k: {"config": self._settings(CONTROLS[k].config)}
                for k in ("trigger", "loop", "group")
            },
        }
        rules = [_when(["type"], {"const": name}, then) for name, then in by_type.items()]
        for section, key, known in [
            ("config", "action", self.verbs),
            ("gateConfig", "gateType", GATES),
        ]:
            for name, each in known.items():
                settings = self._settings(each.config, **{key: {"description": each.summary}})
                rules.append(_when([section, key], {"const": name}, {section: settings}))
        return rules


def _about(schema: Json) -> Json:
    return {key: schema[key] for key in ("description", "default") if key in schema}
