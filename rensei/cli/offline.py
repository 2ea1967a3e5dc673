"""`rensei workflow`, `webhook` and `verify`, which need no server and no settings."""

from collections.abc import Iterator
from dataclasses import asdict
from io import BufferedReader
from json import JSONDecodeError, dumps, loads
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import unquote_plus

import typer

from apps.core.errors import Problem
from apps.workflows.language.mistakes import BadFile, suggest
from rensei.cli import mistakes, orders, receipts, terminal
from rensei.cli.terminal import Json

if TYPE_CHECKING:
    from apps.workflows.language.graph import Graph

_MAX_KEY_SET_CHARACTERS = 1_000_000

commands = typer.Typer()
workflow = typer.Typer(help="Check, save, deploy and run workflows.", no_args_is_help=True)
webhook = typer.Typer(help="Payloads from outside services.", no_args_is_help=True)
commands.add_typer(webhook, name="webhook")


@workflow.command()
def template(name: Annotated[str, typer.Argument()] = "ticket", json: Json = False) -> None:
    """Print a built-in template, to edit and pass to `rensei run --workflow`."""
    from apps.workflows.language import source

    text = source.template(name)
    terminal.result({"name": name, "source": text}, text.removesuffix("\n"))


@workflow.command()
def check(
    files: Annotated[list[Path], typer.Argument(help="Or built-in templates' names; - is stdin.")],
    json: Json = False,
) -> None:
    """Compile workflows. With --json, print the graph of one, or the mistakes."""
    if len(files) == 1:
        graph = compiled(files[0], orders.workflow_text(files[0]))
        terminal.result(graph.as_json(), _verdict(graph))
        return
    results = [_checked(file) for file in files]
    terminal.result(results, "\n".join(f"{each['file']}: {each['message']}" for each in results))
    raise typer.Exit(0 if all(each["valid"] for each in results) else 1)


def _verdict(graph: "Graph") -> str:
    return f"{graph.name} is valid: {len(graph.nodes)} steps."


def _checked(file: Path) -> dict[str, Any]:
    result = {"file": str(file), "valid": False, "mistakes": []}
    try:
        return result | {
            "valid": True,
            "message": _verdict(compiled(file, orders.workflow_text(file))),
        }
    except Problem as problem:
        return result | problem.as_json()


def compiled(file: Path, text: str) -> "Graph":
    """Or show each mistake, and raise a problem that only counts them."""
    from apps.workflows.language.compiler import compile_workflow

    try:
        return compile_workflow(text)
    except BadFile as bad:
        mistakes.show(file, text, map(asdict, bad.mistakes))
        count = len(bad.mistakes)
        bad.message = f"The workflow has {'a mistake' if count == 1 else f'{count} mistakes'}."
        raise


@workflow.command()
def schema(json: Json = False) -> None:
    """Print the JSON Schema of a workflow, for an editor. It has the verbs installed here."""
    from apps.workflows.language.schema import workflow_schema

    terminal.result(whole := workflow_schema(), dumps(whole, indent=2))


@workflow.command()
def verbs(
    name: Annotated[str, typer.Argument(help="Only this verb or gate.")] = "", json: Json = False
) -> None:
    """Print each verb's and each gate's settings, outputs and outcomes."""
    from apps.workflows.language import manual

    known = manual.entries()
    if not (wanted := [each for each in known if name in ("", each["name"])]):
        advice = suggest(name, (each["name"] for each in known))
        raise terminal.WrongCall(f"There is no verb or gate {name}. {advice}")
    terminal.result(wanted, "\n\n".join("\n".join(_entry(each)) for each in wanted))


def _entry(verb: dict[str, Any]) -> Iterator[str]:
    yield f"{verb['name']} ({verb['type']}): {verb['summary']}"
    for each in verb["settings"]:
        traits: list[Any] = [
            each["type"],
            each["required"] and "required",
            each["default"] not in (None, "", [], {}) and f"{dumps(each['default'])} by default",
            each["takes_expressions"] and "takes {{ }}",
        ]
        said = f"{', '.join(filter(None, traits))}. {each['description']}"
        yield f"  {each['name']:<16} {said}".rstrip()
    outputs = [f"{name} ({kind})" for name, kind in verb["outputs"].items()]
    yield f"  Outputs: {', '.join(['outcome', 'summary', *outputs])}"
    yield f"  Outcomes: {', '.join(verb['outcomes'])}"
    if verb["needs"]:
        yield f"  Comes after: {', '.join(verb['needs'])}"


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
    segment: Annotated[
        Path, typer.Argument(help="From `rensei audit export` or `rensei receipt`; - is stdin.")
    ],
    keys: Annotated[
        Path | None, terminal.option("FILE", "From `rensei audit keys`. A segment needs them.")
    ] = None,
    checkpoint: Annotated[
        Path | None, terminal.option("FILE", "From `rensei audit checkpoint`. It shows a cut tail.")
    ] = None,
    proof: Annotated[
        Path | None, terminal.option("FILE", "From `rensei audit proof`, for a mid-chain segment.")
    ] = None,
    trust: Annotated[
        str | None, terminal.option("KEY_ID", "Trust only this key, and those that follow it.")
    ] = None,
    json: Json = False,
) -> None:
    """Check every entry's hash, signature and link, or check and summarise a receipt."""
    from apps.verification import BadKeys, load_keys
    from apps.verification.receipts import MAX_RECEIPT_BYTES, is_receipt
    from apps.verification.reports import report_on, report_on_receipt

    if proof and not checkpoint:
        raise terminal.WrongCall("--proof needs the --checkpoint that it was made for.")
    try:
        key_set = load_keys(_evidence(keys) or "", trust=trust) if keys else None
    except BadKeys as error:
        raise Problem("bad_keys", str(error)) from None
    with BufferedReader(terminal.opened(segment)) as file:  # type: ignore[type-var]
        if is_receipt(file.peek()):
            if checkpoint:
                raise terminal.WrongCall("A receipt has its own checkpoint. Drop --checkpoint.")
            report = report_on_receipt(file.read(MAX_RECEIPT_BYTES + 1), key_set, trust=trust)
        elif key_set is None:
            raise terminal.WrongCall("It is no receipt, so it needs --keys: `rensei audit keys`.")
        else:
            evidence = {"checkpoint": _evidence(checkpoint), "proof": _evidence(proof)}
            report = report_on(file, key_set, **evidence)
    terminal.result(report, receipts.in_words(report))
    raise typer.Exit(0 if report["valid"] else 1)


def _evidence(file: Path | None) -> str | None:
    return None if file is None else terminal.read_text(file, limit=_MAX_KEY_SET_CHARACTERS)
