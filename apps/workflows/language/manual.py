"""What each verb and each gate takes and gives, as `rensei workflow verbs` prints it."""

from typing import Any

from apps.workflows.language import registry
from apps.workflows.language.controls import GATES
from apps.workflows.language.signatures import Signature
from apps.workflows.language.types import Type, given_by, taken_by


def entries() -> list[dict[str, Any]]:
    kinds = {"action": registry.installed().verbs, "gate": GATES}
    return [
        {"name": name, "type": kind, **_described(signature)}
        for kind, known in kinds.items()
        for name, signature in sorted(known.items())
    ]


def _described(signature: Signature) -> dict[str, Any]:
    outputs = given_by(signature.output).fields
    return {
        "summary": signature.summary,
        "settings": _settings(signature),
        "outputs": {name: _spelt(each) for name, each in outputs.items()},
        "outcomes": list(signature.outcomes),
        "needs": list(signature.needs),
    }


def _settings(signature: Signature) -> list[dict[str, Any]]:
    taken, templated = taken_by(signature.config), signature.config.templated_keys()
    properties = signature.config.model_json_schema().get("properties", {})
    return [
        {
            "name": name,
            "type": _spelt(each),
            "required": name not in taken.optional,
            "default": properties[name].get("default"),
            "takes_expressions": name in templated,
            "description": properties[name].get("description", ""),
        }
        for name, each in taken.fields.items()
    ]


def _spelt(known: Type) -> str:
    if reference := known.fields.get("$ref"):
        return f"{{$ref: {_spelt(reference)}}}"
    if known.kind == "list" and known.items and known.items.kind != "any":
        return f"list of {_spelt(known.items)}"
    return " | ".join(known.choices) or known.kind
