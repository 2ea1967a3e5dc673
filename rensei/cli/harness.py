"""`rensei harness`."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from apps.core.errors import Problem
from apps.core.text import one_line
from rensei.cli import terminal
from rensei.cli.stack import fetch_programs
from rensei.cli.terminal import Json, WrongCall
from rensei.home import harness_folder

if TYPE_CHECKING:
    from apps.runner.harnesses.packages import Package

commands = typer.Typer()
harness = typer.Typer(help="The programs that act as agents.", no_args_is_help=True)
commands.add_typer(harness, name="harness")

Name = Annotated[str, typer.Argument(help="claude, codex, pi, opencode or antigravity.")]


def _package_of(name: str) -> "Package":
    from apps.runner.harnesses import DRIVEN

    if name not in DRIVEN:
        raise WrongCall(f"There is no such harness to install. Use one of: {', '.join(DRIVEN)}.")
    return DRIVEN[name].adapter.package


@harness.command("list")
def list_harnesses(json: Json = False) -> None:
    """Show each harness, whether it is installed, and the wire formats that it speaks."""
    from apps.runner.harnesses import DRIVEN, HARNESSES

    found: list[dict[str, Any]] = [
        {
            "name": name,
            "version": _package_of(name).version if name in DRIVEN else "built in",
            "installed": each.is_installed(harness_folder()),
            "wires": each.wires,
            "gaps": each.gaps,
        }
        for name, each in HARNESSES.items()
    ]
    lines = [
        f"{each['name']:<13}{each['version']:<10}"
        f"{'installed' if each['installed'] else 'not installed':<15}{', '.join(each['wires'])}"
        for each in found
    ]
    terminal.result(found, "\n".join(lines))


@harness.command("install")
def install_harness(name: Name, json: Json = False) -> None:
    """Fetch the pinned version from its makers. Their licence applies."""
    from rensei.harnesses.install import install

    package = _package_of(name)
    install(package, say=terminal.say)
    terminal.result(
        {"name": name, "version": package.version, "installed": True},
        f"{name} {package.version} is installed. Use it with `rensei run --harness {name}`.",
    )


@harness.command()
def check(name: Name, json: Json = False) -> None:
    """Run the real program against a scripted model, and see that its gate holds. Needs no key."""
    from apps.pools.diagnosis import sandbox_obstacle
    from rensei.harnesses.checks import checks_for
    from rensei.harnesses.rehearsal import Rehearsal
    from rensei.stack.health import bwrap

    package = _package_of(name)
    if not package.is_installed(harness_folder()):
        message = f"{name} is not installed. Run `rensei harness install {name}`."
        raise Problem("not_installed", message)
    fetch_programs()
    if obstacle := sandbox_obstacle(bwrap()):
        raise Problem("no_sandbox", obstacle)

    results = {}
    for label, holds in checks_for(name).items():
        with tempfile.TemporaryDirectory(prefix="rensei-check-") as folder:
            play = Rehearsal(name, Path(folder), bwrap())
            results[label] = "pass" if holds(play) else "fail"
        said = f"{play.report.get('note', '')} {play.said('error')}"
        why = one_line(said) if results[label] == "fail" else ""
        terminal.say(f"  {label:<34}{results[label]}  {why}".rstrip())
    failed = sum(result == "fail" for result in results.values())
    terminal.result(
        {"harness": name, "version": package.version, "checks": results},
        f"{name} {package.version}: {len(results) - failed} passed, {failed} failed",
    )
    raise typer.Exit(1 if failed else 0)
