"""`--input NAME=VALUE`, each read as the type that the trigger declares for it."""

import json
import math
from typing import Annotated, Any

from typer import Option

from rensei.cli.terminal import WrongCall, option

Inputs = Annotated[
    list[str] | None,
    Option("--input", metavar="NAME=VALUE", help="For the trigger. A list is JSON."),
]
Trigger = Annotated[str, option("ID", "Which of the workflow's triggers starts it.")]

_EXAMPLES = {
    "integer": "3",
    "number": "2.5",
    "boolean": "true or false",
    "list": '\'["a", "b"]\'',
    "object": "'{\"a\": 1}'",
}


def for_trigger(trigger: str, given: list[str] | None, *, workflow: str | None) -> dict[str, Any]:
    """The order's `trigger` and `inputs`. With no `workflow`, they are the default template's."""
    if not given:
        return {"trigger": trigger} if trigger else {}
    from apps.workflows.language import source
    from apps.workflows.language.compiler import graph_of

    graph = graph_of(workflow or source.template(source.DEFAULT_TEMPLATE))
    ports = getattr(graph.trigger_for(trigger).config, "inputs", {})
    values: dict[str, Any] = {}
    for name, equals, text in (each.partition("=") for each in given):
        if not (name and equals):
            raise WrongCall(f"Give --input as NAME=VALUE, and not as {name + equals + text!r}.")
        if name in values:
            raise WrongCall(f"--input {name} is given twice. Give a list as JSON, once.")
        values[name] = _read(name, text, ports[name].type if name in ports else "any")
    return {"trigger": trigger, "inputs": values}


def _read(name: str, text: str, kind: str) -> Any:
    """The server checks the value against its type. This only parses it."""
    if kind == "string":
        return text
    try:
        written = text.lower() if kind == "boolean" else text
        return json.loads(written, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError):
        if kind == "any":
            return text
        message = f"--input {name} is of the type {kind}. Give it as in {_EXAMPLES[kind]}."
        raise WrongCall(message) from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number
