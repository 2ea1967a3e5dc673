"""What the canvas draws: a workflow's graph and mistakes, and the forms for each kind of step."""

import json
from dataclasses import asdict
from functools import cache

from apps.workflows.language import registry
from apps.workflows.language.compiler import draft
from apps.workflows.language.controls import CONTROLS, GATES
from apps.workflows.language.grammar import TRIGGERS, GroupDefinition, Metadata
from apps.workflows.language.graph import Graph, Node
from apps.workflows.language.links import Json, leads_of, sections_of, value_at
from apps.workflows.language.mistakes import MAX_REPORTED, BadFile
from apps.workflows.language.outline import Outline
from apps.workflows.language.shapes import Shape
from apps.workflows.language.source import Location

_TELLING_SETTINGS = ("card", "ref", "triggerId", "signalEventType", "command", "expression")


def shapes_of(graph: Graph) -> Json:
    """Enough to lay it out."""
    return {
        "nodes": [_shape_of(node) for node in graph.nodes.values()],
        "groups": [{"id": name} for name in graph.groups],
    }


def _shape_of(node: Node) -> Json:
    return {
        "id": node.id,
        "name": node.name,
        "group": node.group,
        "type": node.type,
        "kind": node.kind,
        "gist": _gist_of(node),
        "outcomes": node.outcomes,
        "leads": leads_of(node),
        "labels": node.labels,
        "endsWellOn": sorted(node.ends_well_on),
    }


def _gist_of(node: Node) -> str:
    settings = node.settings
    if node.type == "loop":
        return f"up to {settings.get('maxRetries', '?')}"
    told = str(next((settings[key] for key in _TELLING_SETTINGS if key in settings), ""))
    told = told.removeprefix("{{").removesuffix("}}").strip()[:80]
    return f"{told}, for each" if "forEach" in settings else told


def drawing_of(text: str) -> Json:
    """A text that is no workflow at all has only its mistakes."""
    try:
        graph, source = draft(text)
    except BadFile as bad:
        return {"mistakes": [asdict(each) for each in bad.mistakes]}
    outline = Outline(text.removeprefix("\ufeff"))
    # JSON has no word for YAML's .nan and .inf.
    data = json.loads(json.dumps(source.data), parse_constant=str)

    def written(place: Location, *, in_config: bool = False) -> Json:
        found = value_at(data, place)
        found = found if isinstance(found, dict) else {}
        settings = {k: v for section in sections_of(found) for k, v in section.items()}
        return {
            "lines": outline.lines_of(place),
            "settings": settings if in_config else found | {"steps": None},
            "description": found.get("description"),
        }

    return {
        "workflow": {"id": graph.name, **written(("metadata",))},
        "nodes": [
            _shape_of(node) | written(node.place[:-1], in_config=True) | {"gives": _given_by(node)}
            for node in graph.nodes.values()
        ],
        "triggers": [
            {
                "id": name,
                "kind": each.kind,
                "node": each.node,
                **written(each.place[:-1], in_config=True),
            }
            for name, each in graph.triggers.items()
        ],
        "groups": [{"id": name, **written(("spec", "groups", name))} for name in graph.groups],
        "mistakes": [asdict(each) for each in sorted(set(source.mistakes))[:MAX_REPORTED]],
    }


def _given_by(node: Node) -> list[str]:
    values = node.settings.get("values") if node.kind == "data.set" else None
    data = node.output.fields.get("data")
    within = [f"data.{name}" for name in data.fields] if data else []
    return [*(values if isinstance(values, dict) else []), *within, *node.output.fields]


@cache
def palette() -> Json:
    sections = {"Flow": CONTROLS, "Actions": registry.installed().verbs, "Gates": GATES}
    return {
        "step": {
            kind: _form_for(each.config, each.summary) | {"section": section}
            for section, signatures in sections.items()
            for kind, each in signatures.items()
        },
        "trigger": {
            kind: _form_for(shape, shape.__doc__ or "") for kind, shape in TRIGGERS.items()
        },
        "group": _form_for(GroupDefinition, "Steps that other steps can run."),
        "workflow": _form_for(Metadata, ""),
    }


def _form_for(shape: type[Shape], summary: str) -> Json:
    schema = shape.model_json_schema()
    return {"summary": summary, "schema": schema, "templated": shape.templated_keys()}
