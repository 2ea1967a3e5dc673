"""`rensei tiers`."""

import os
from typing import Annotated, Any

import typer

from apps.core.errors import Invalid
from apps.profiles.presets import PRESETS
from rensei.cli import terminal
from rensei.cli.client import Api
from rensei.cli.terminal import Json

tiers = typer.Typer(help="The three model tiers, and the roles on each.", no_args_is_help=True)
commands = typer.Typer()
commands.add_typer(tiers, name="tiers")


@tiers.command("list")
def list_tiers(json: Json = False) -> None:
    """Show each tier's profile and roles."""
    _show(Api.current().get("tiers")["results"])


@tiers.command()
def preset(
    name: Annotated[str, typer.Argument(help=f"One of {', '.join(PRESETS)}.")], json: Json = False
) -> None:
    """Point the three tiers at a preset's models, with the keys that are in the environment."""
    from apps.profiles.catalog import key_variables

    if name not in PRESETS:
        raise Invalid("invalid", f"There is no preset {name!r}. Use one of {', '.join(PRESETS)}.")
    keys = {
        provider: key
        for provider, _ in PRESETS[name]
        for variable in key_variables(provider)
        if (key := os.environ.get(variable, "").strip())
    }
    _show(Api.current().post("tiers/preset", preset=name, keys=keys))


def _show(rows: list[dict[str, Any]]) -> None:
    lines = [
        f"{row['name']:<20}{row['profile']}{'' if row['has_key'] else ' (its key is missing)'}"
        f"  {', '.join(row['roles'])}"
        for row in rows
    ]
    terminal.result(rows, "\n".join(lines) or "No tier is set. Run `rensei tiers preset NAME`.")
