"""`rensei survival`, which needs no server and no settings."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from apps.core.errors import Invalid
from rensei.cli import terminal
from rensei.cli.terminal import Json, WrongCall, option

commands = typer.Typer()


@commands.command()
def survival(
    repo: Annotated[Path, typer.Argument(help="A git repository, bare or not.")],
    base: Annotated[str, option("SHA", "The base branch just before the merge.")],
    merge: Annotated[str, option("SHA", "The merge, the squash or the last rebased commit.")],
    json: Json = False,
) -> None:
    """Count the lines that base..merge added, and those of them that survive at HEAD."""
    from apps.survival.measure.history import Skipped
    from apps.survival.measure.tracing import measure

    try:
        found = measure(repo, base=base, merge=merge)
    except Invalid as problem:
        raise WrongCall(problem.message) from None
    except Skipped as skip:
        unknown = {"lines_total": None, "lines_surviving": None}
        terminal.result(unknown | skip.as_json(), f"Skipped ({skip.code}). {skip.message}")
        raise typer.Exit(1) from None
    total, surviving = found.lines_total, found.lines_surviving
    if total:
        text = f"{surviving:,} of {total:,} added lines survive ({surviving / total:.0%})."
    else:
        text = "The change added no lines that count."
    terminal.result(asdict(found), text)
