"""`rensei pools`, `rensei machines` and `rensei saved-work`."""

import json as json_format
import sys
import time
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

import typer
from typer import Option

from apps.core.errors import NotFound
from apps.core.text import one_line
from rensei.cli import terminal
from rensei.cli.client import Api
from rensei.cli.terminal import Json, WrongCall, option

pools = typer.Typer(help="Where sessions run.", no_args_is_help=True)
machines = typer.Typer(help="The hosts on which the org's daemons run.", no_args_is_help=True)
commands = typer.Typer()
commands.add_typer(pools, name="pools")
commands.add_typer(machines, name="machines")

Row = dict[str, Any]
Amount = Annotated[int | None, Option(min=0)]
Options = Annotated[
    list[str] | None, Option("--option", metavar="NAME=VALUE", help="One of its provider's.")
]
Credential = Annotated[Path | None, option("FILE", "What its provider signs in with.")]
_MAX_CREDENTIAL_BYTES = 32_000
_DEFAULT_DAEMON_POOL = "machines"


@pools.command("list")
def list_pools(json: Json = False) -> None:
    """Show each pool, and the isolation that it gives."""
    rows = list(Api.current().get_all("pools"))[::-1]
    terminal.result(rows, "\n".join(map(_pool_line, rows)))


@pools.command("add")
def add_pool(
    name: str,
    provider: Annotated[str, option("NAME", "daemon, docker or kubernetes.")],
    capacity: Annotated[int, Option(min=0, help="Sessions at once.")] = 20,
    every_org: Annotated[bool, Option("--every-org", help="Make it a system pool.")] = False,
    options: Options = None,
    credential_file: Credential = None,
    json: Json = False,
) -> None:
    """Add a pool, and check that it works."""
    api, given = Api.current(), _given(options, credential_file)
    fields = {"provider": provider, "capacity": capacity, "for_every_org": every_org}
    _check(api, api.post("pools", name=name, **fields, **given))


@pools.command("set")
def set_pool(
    name: str,
    capacity: Amount = None,
    capacity_per_org: Amount = None,
    memory_mb: Amount = None,
    processes: Amount = None,
    disk_mb: Amount = None,
    options: Options = None,
    credential_file: Credential = None,
    json: Json = False,
) -> None:
    """Change a pool's capacity, its sessions' limits or its options."""
    pool = _pool_named(api := Api.current(), name)
    amounts = {"capacity": capacity, "capacity_per_org": capacity_per_org, "memory_mb": memory_mb}
    amounts |= {"processes": processes, "disk_mb": disk_mb}
    changes = {field: amount for field, amount in amounts.items() if amount is not None}
    given = _given(options, credential_file, over=pool["options"])
    _check(api, api.patch(f"pools/{pool['id']}", **changes, **given))


@pools.command("check")
def check_pool(name: str, json: Json = False) -> None:
    """Ask a pool's provider whether a session could start."""
    _check(api := Api.current(), _pool_named(api, name))


@pools.command()
def prefer(
    project: str, names: Annotated[list[str] | None, typer.Argument()] = None, json: Json = False
) -> None:
    """Have a project try these pools first. With none, it has no preference."""
    api = Api.current()
    found = [each for each in api.get_all("projects") if each["slug"] == project]
    if not found:
        raise NotFound(f"project as {one_line(project, 80)!r}")
    changed = api.patch(f"projects/{found[0]['id']}", pools=names or [])
    terminal.result(changed, f"{project} prefers {', '.join(names or ['no pool'])}.")


def _given(options: list[str] | None, credential: Path | None, over: Row | None = None) -> Row:
    given: Row = {}
    for each in options or []:
        name, is_a_pair, value = each.partition("=")
        if not is_a_pair:
            raise WrongCall(f"Give --option {one_line(name, 40)} a value, as NAME=VALUE.")
        try:
            value = json_format.loads(value) if value.startswith(("[", "{")) else value
        except ValueError:
            raise WrongCall(f"The value of --option {one_line(name, 40)} is not JSON.") from None
        given.setdefault("options", dict(over or {}))[name] = value
    if credential:
        given["credential"] = terminal.read_text(credential, limit=_MAX_CREDENTIAL_BYTES)
    return given


def _pool_named(api: Api, name: str) -> Row:
    named = [each for each in api.get_all("pools") if each["name"] == name and not each["is_share"]]
    if not named:
        raise NotFound(f"pool as {one_line(name, 80)!r}")
    return min(named, key=lambda pool: pool["org"] is None)


def _check(api: Api, pool: Row) -> None:
    checked = api.post(f"pools/{pool['id']}/check")
    terminal.result(checked, _pool_line(checked))
    raise typer.Exit(1 if checked["obstacle"] else 0)


def _pool_line(pool: Row) -> str:
    kind = "our share" if pool["is_share"] else f"{pool['provider']}, {pool['isolation']} isolation"
    kind = kind.replace("none isolation", "no isolation")
    return f"{pool['name']:<16}{pool['capacity']:>4} at once  {kind}  {pool['obstacle']}".rstrip()


@machines.command("list")
def list_machines(json: Json = False) -> None:
    """Show each machine, and how many sessions it has."""
    rows = list(Api.current().get_all("machines"))[::-1]
    text = "\n".join(map(_machine_line, rows)) or "There is none. Run `rensei machines add NAME`."
    terminal.result(rows, text)


@machines.command("add")
def add_machine(
    name: str,
    pool: Annotated[
        str, option("NAME", f"By default {_DEFAULT_DAEMON_POOL}, which it makes.")
    ] = "",
    json: Json = False,
) -> None:
    """Make the token with which one daemon enrols, within 24 hours."""
    api = Api.current()
    try:
        chosen = _pool_named(api, pool or _DEFAULT_DAEMON_POOL)
    except NotFound:
        if pool:
            raise
        chosen = api.post("pools", name=_DEFAULT_DAEMON_POOL, provider="daemon", capacity=100)
    machine = api.post("machines", name=name, pool=chosen["id"])
    command = f"rensei daemon --url {machine['url']} --token {machine['token']}"
    terminal.result(machine, f"Run this on {name}. The token is not shown again.\n\n  {command}")


@machines.command()
def drain(
    name: str,
    wait: Annotated[bool, Option("--wait", help="Return once it has no session.")] = False,
    json: Json = False,
) -> None:
    """Let a machine finish its sessions, and give it no more."""
    machine = _act(api := Api.current(), name, "drain")
    while wait and machine["sessions"]:
        time.sleep(1)
        machine = api.get(f"machines/{machine['id']}")
    terminal.result(machine, _machine_line(machine))


@machines.command()
def resume(name: str, json: Json = False) -> None:
    """Give a drained machine work again."""
    terminal.result(machine := _act(Api.current(), name, "resume"), _machine_line(machine))


@machines.command()
def revoke(name: str, json: Json = False) -> None:
    """Shut a machine out for good. Its sessions start again elsewhere."""
    terminal.result(machine := _act(Api.current(), name, "revoke"), _machine_line(machine))


def _act(api: Api, name: str, action: str) -> Row:
    for machine in api.get_all("machines"):
        if machine["name"] == name and not machine["revoked_at"]:
            return api.post(f"machines/{machine['id']}/{action}")
    raise NotFound(f"machine as {one_line(name, 80)!r}")


def _machine_line(machine: Row) -> str:
    load = f"{machine['sessions']} of {machine['capacity']}"
    return f"{machine['name']:<20}{machine['state']:<11}{load:<10}{machine['hostname']}".rstrip()


@commands.command("saved-work")
def saved_work(session: UUID) -> None:
    """Print, as a patch, the work that a session left undelivered."""
    sys.stdout.buffer.write(Api.current().get_bytes(f"sessions/{session}/saved-work"))
