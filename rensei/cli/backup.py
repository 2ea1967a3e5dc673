"""`rensei backup` and `restore`."""

import os
import signal
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from apps.core.errors import Problem
from apps.core.text import few_of
from rensei.cli import terminal
from rensei.cli.client import names_another_host
from rensei.cli.stack import fetch_programs
from rensei.cli.terminal import Json, WrongCall
from rensei.home import Home

commands = typer.Typer()

File = Annotated[Path, typer.Argument(metavar="FILE", show_default=False)]


def _is_a_role() -> bool:
    """In a deployment's container, RENSEI_URL names this very installation."""
    return all(map(os.environ.get, ("RENSEI_URL", "DATABASE_URL", "RENSEI_ENCRYPTION_KEY")))


def _home_for(file: Path) -> Home:
    if names_another_host() and not _is_a_role():
        raise WrongCall("Run this on the host that runs Rensei, with RENSEI_URL unset.")
    if str(file) == "-" or (file.exists() and not file.is_file()):
        raise WrongCall(f"{file} is no plain file. Name one, such as rensei.backup.")
    for number in (signal.SIGTERM, signal.SIGHUP):  # So that nothing is left half done.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    return Home.current()


@commands.command()
def backup(
    file: File,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE.")] = False,
    json: Json = False,
) -> None:
    """Write the database, keys, recordings and mirrors to one file. The stack may be running."""
    from rensei.backup.saving import back_up

    home, file = _home_for(file), file.resolve()
    if file.exists() and not overwrite:
        raise Problem("file_exists", f"{file} exists. Name another file, or add --overwrite.")
    if home.postgres.exists():
        fetch_programs()
    saved, size = back_up(home, file), file.stat().st_size
    lines = [
        f"Rensei as it was at {saved.made_at} is in {file} ({size / 2**20:,.1f} MiB).",
        "It holds the encryption key, and so opens every secret. Store it as you would those."
        if saved.holds_encryption_key
        else "It does not hold RENSEI_ENCRYPTION_KEY, which a restore needs. Keep that too.",
    ]
    if count := saved.recordings_elsewhere:
        lines.append(f"Recordings in a bucket, or missing from the home, are left out: {count:,}.")
    terminal.result({"file": str(file), "bytes": size, **asdict(saved)}, "\n".join(lines))


@commands.command()
def restore(file: File, json: Json = False) -> None:
    """Fill an empty home from a backup, and verify each chain. Exits with 1 if one is broken."""
    from rensei.backup import restoring
    from rensei.stack import doctor

    home = _home_for(file)
    doctor.require_git()
    with terminal.opened(file) as content:
        if not os.environ.get("DATABASE_URL"):
            fetch_programs()
        restored = restoring.restore(home, content)
    lines = [f"Rensei as it was at {restored.made_at} is in {home.path}."]
    for chain in restored.chains:
        verdict = f"is broken. {chain.fault}" if chain.fault else "verifies."
        lines.append(f"The chain of {chain.org}, with {chain.entries:,} entries, {verdict}")
    if restored.tables_left_out:
        lines.append(f"Left out, as not Rensei's own: {few_of(restored.tables_left_out)}.")
    if restored.checkpoint_stores:
        lines.append("Checkpoint stores may hold a longer chain. Copy what they hold first.")
    start = "rensei serve prepare" if _is_a_role() else "rensei up"
    lines.append(f"Stop the installation that it came from, and then run `{start}`.")
    terminal.result({"home": str(home.path), **asdict(restored)}, "\n".join(lines))
    raise typer.Exit(any(chain.fault for chain in restored.chains))
