"""`rensei receipt`, and how `rensei verify` prints one."""

import json as jsonlib
from pathlib import Path
from typing import Annotated, Any

import typer

from rensei.cli import terminal
from rensei.cli.client import Api
from rensei.cli.runs import RunId, path_of
from rensei.cli.terminal import Json, WrongCall, option

commands = typer.Typer()


@commands.command()
def receipt(
    reference: RunId,
    output: Annotated[
        Path | None, option("FILE", "Where to write it. By default, standard output.")
    ] = None,
    json: Json = False,
) -> None:
    """Write the receipt of a run's merge, which `rensei verify` checks offline."""
    api = Api.current()
    text = api.get_text(f"{path_of(api, reference)}/receipt")
    if output is None or str(output) == "-":
        terminal.result(jsonlib.loads(text), text.rstrip())
        return
    try:
        output.write_text(text)
    except OSError as error:
        raise WrongCall(f"Cannot write {output} ({error.strerror}). Check the path.") from None
    terminal.result({"path": str(output)}, f"Wrote {output}. Check it with `rensei verify`.")


def in_words(report: dict[str, Any]) -> str:
    """What `rensei verify` found. Of a receipt it has a summary too."""
    rows = (
        f"{'' if place else heading:10}{line}"
        for heading, lines in report.get("summary", {}).items()
        for place, line in enumerate(lines)
    )
    return "\n\n".join(filter(None, [report["message"], "\n".join(rows)]))
