"""`rensei workflow`, `webhook` and `verify`, which need no server and no settings."""

from dataclasses import asdict
from json import JSONDecodeError, loads
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote_plus

import typer

from apps.core.errors import Problem
from rensei.cli import orders, terminal
from rensei.cli.terminal import Json

_MAX_KEY_SET_CHARACTERS = 1_000_000

commands = typer.Typer()
workflow = typer.Typer(help="Workflow definitions.", no_args_is_help=True)
commands.add_typer(workflow, name="workflow")
webhook = typer.Typer(help="Payloads from outside services.", no_args_is_help=True)
commands.add_typer(webhook, name="webhook")


@workflow.command()
def template(name: Annotated[str, typer.Argument()] = "ticket", json: Json = False) -> None:
    """Print a built-in template, to edit and pass to `rensei run --workflow`."""
    from apps.workflows.language import source

    text = source.template(name)
    terminal.result({"name": name, "source": text}, text.removesuffix("\n"))


@workflow.command()
def check(file: Path, json: Json = False) -> None:
    """Compile a workflow. With --json, print its graph."""
    from apps.workflows.language.compiler import compile_workflow

    graph = compile_workflow(orders.checked_workflow(file))
    terminal.result(graph.as_json(), f"{graph.name} is valid: {len(graph.nodes)} steps.")


@webhook.command()
def explain(
    service: str,
    file: Annotated[Path, typer.Argument(help="The payload, as JSON; - is stdin.")],
    event: Annotated[str, terminal.option("NAME", "As in its header. Else it is guessed.")] = "",
    json: Json = False,
) -> None:
    """Say which trigger a payload would fire, or why none."""
    from apps.integrations import readings

    if (service := service.lower()) not in readings.SERVICE_NAMES:
        names = ", ".join(readings.SERVICE_NAMES)
        raise terminal.WrongCall(f"There is no service {service}. Use one of: {names}.")
    text = terminal.read_text(file, limit=readings.MAX_PAYLOAD_BYTES)
    reading = readings.read(service, event, _payload_in(text, file))
    verdict = f"It fires {reading.trigger}." if reading.trigger else "It fires no trigger."
    terminal.result(
        asdict(reading) | {"trigger": reading.trigger or None}, f"{verdict} {reading.reason}"
    )


def _payload_in(text: str, file: Path) -> dict[str, Any]:
    """JSON, bare or in the form that Slack and GitHub can send it in."""
    if text.startswith("payload="):
        text = unquote_plus(text.removeprefix("payload=").partition("&")[0])
    try:
        if isinstance(payload := loads(text), dict):
            return payload
        fault = "it does not begin with {"
    except JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        fault = f"{place}: {error.msg}" if text.strip() else "it is empty"
    except (ValueError, RecursionError):
        fault = "a number is too long, or it is nested too deeply"
    raise Problem(
        "bad_payload", f"{file} is not a JSON object ({fault}). Save only the request's body."
    )


@commands.command()
def verify(
    segment: Annotated[Path, typer.Argument(help="From `rensei audit export`; - is stdin.")],
    keys: Annotated[Path, typer.Option(metavar="FILE", help="From `rensei audit keys`.")],
    json: Json = False,
) -> None:
    """Check every entry's hash, signature and link."""
    from apps.verification import BadKeys, BadSegment, load_keys, verify_segment

    try:
        key_set = load_keys(terminal.read_text(keys, limit=_MAX_KEY_SET_CHARACTERS))
        with terminal.opened(segment) as file:
            verified = verify_segment(file, key_set)
    except BadKeys as error:
        raise Problem("bad_keys", str(error)) from None
    except BadSegment as error:
        finding = {"fault": error.fault, "line": error.line, "seq": error.seq}
        terminal.result({"valid": False, **finding, "message": str(error)}, f"Not valid. {error}")
        raise typer.Exit(1) from None
    terminal.result(
        {"valid": True, **asdict(verified)},
        f"Valid: entries {verified.first_seq} to {verified.last_seq}, ending in {verified.head}.",
    )
