"""The `rensei` command: a client of the REST API, and the few things that need no server."""

import gc
import os
import sys
from typing import Annotated

import typer

from apps.core.errors import Problem
from rensei.cli import (
    account,
    architecture,
    audit,
    backup,
    casts,
    connect,
    coordinator,
    daemon,
    demo,
    entities,
    environments,
    folders,
    harness,
    keys,
    memory,
    offline,
    policy,
    pools,
    receipts,
    routing,
    runs,
    serve,
    stack,
    survival,
    swarm,
    terminal,
    tiers,
    triggers,
    workflows,
)
from rensei.cli.terminal import Json

app = typer.Typer(
    help="A ticket goes in, coding agents do the work, one person signs off, and it merges.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("rensei"))
        raise typer.Exit


@app.callback()
def _common(
    json: Json = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Its options act through their callbacks."""


_AT_WORK = (demo, stack, serve, runs, receipts, swarm, casts, coordinator, triggers)
for module in (
    *_AT_WORK,
    workflows,
    folders,
    environments,
    policy,
    memory,
    connect,
    harness,
    pools,
    daemon,
    tiers,
    routing,
    account,
    audit,
    keys,
    backup,
    offline,
    entities,
    architecture,
    survival,
):
    app.add_typer(module.commands)


def main() -> None:
    gc.freeze()  # Or Python would walk all that was imported, on the way out.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="rensei")
    except Problem as problem:
        sys.exit(terminal.fail(problem))
    except BrokenPipeError:  # Whoever was reading, such as `head`, has all that they want.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
