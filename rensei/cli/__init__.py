"""The `rensei` command: a client of the REST API, and the few things that need no server."""

import gc
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from apps.core.errors import Problem
from rensei.cli import terminal
from rensei.cli.terminal import Json

COMMANDS = {
    "demo": "demo",
    "stack": "up down rotate-encryption-key status doctor",
    "serve": "serve",
    "runs": "run list show diff wait approve reject retry steer pause resume cancel",
    "receipts": "receipt",
    "swarm": "swarm",
    "casts": "cast",
    "coordinator": "coordinator",
    "triggers": "signal triggers",
    "workflows": "workflow",
    "folders": "apply export",
    "environments": "environment",
    "policy": "policy",
    "memory": "memory",
    "connect": "connect connections",
    "harness": "harness",
    "pools": "saved-work pools machines",
    "daemon": "daemon",
    "tiers": "tiers",
    "routing": "routing",
    "account": "login pair",
    "audit": "audit",
    "keys": "keys",
    "backup": "backup restore",
    "offline": "verify webhook",
    "entities": "entity",
    "architecture": "architecture",
    "survival": "survival",
}
"""By module, in the order of the help. Loading them all would be a third of a command's time."""


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("rensei"))
        raise typer.Exit


def _common(
    json: Json = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Its options act through their callbacks."""


def app_for(command: str = "") -> typer.Typer:
    """With the module that has this command, or with all of them if none does."""
    app = typer.Typer(
        help="A ticket goes in, coding agents do the work, one person signs off, and it merges.",
        callback=_common,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    needed = [module for module, names in COMMANDS.items() if command in names.split()]
    for module in needed or COMMANDS:
        app.add_typer(import_module(f"rensei.cli.{module}").commands)
    return app


def main() -> None:
    app = app_for(*sys.argv[1:2])
    gc.freeze()  # Or Python would walk all that was imported, on the way out.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="rensei")
    except Problem as problem:
        sys.exit(terminal.fail(problem))
    except BrokenPipeError:  # Whoever was reading, such as `head`, has all that they want.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
