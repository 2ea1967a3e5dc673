"""`rensei architecture`, which needs no server and no settings."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from apps.codeintel.errors import EditRefused
from apps.core.errors import Problem
from rensei.cli import terminal
from rensei.cli.terminal import Json, WrongCall, option

commands = typer.Typer()


@commands.command()
def architecture(
    path: Annotated[Path, typer.Argument(help="A repository, or a folder in one.")] = Path(),
    base: Annotated[str, option("REV", "Report the drift since this, and exit 1 if any.")] = "",
    json: Json = False,
) -> None:
    """Show the layers, import cycles and hot spots of the code as it is on disk."""
    from apps.codeintel.checkouts import Checkout
    from apps.codeintel.drift import OverLimit

    if not path.is_dir():
        raise WrongCall(f"{path} is not a folder. Name a repository, or a folder in one.")
    try:
        checkout = Checkout(path)
        drift = checkout.drift_since(base) if base else None
    except EditRefused as refused:
        raise WrongCall(refused.message) from None
    except OverLimit as limit:
        raise Problem("too_large", f"Nothing was read, since {limit}.") from None
    if drift is not None:
        text = "\n".join(drift.in_words()) or f"No drift since {base}."
        terminal.result({"drifted": drift.drifted, **asdict(drift)}, text)
        raise typer.Exit(1 if drift.drifted else 0)

    found = checkout.architecture()
    folders = [
        vars(each) | {"against_the_grain": [link._asdict() for link in each.against_the_grain]}
        for each in found.folders
    ]
    value = asdict(found) | {"folders": folders, "unread": checkout.unread}
    terminal.result(value, "\n".join(found.in_words()))
    for each in checkout.unread:
        terminal.say(f"{each} is left out: it is too large or too deep, or in a broken encoding.")
