"""`rensei coordinator`: your own Claude Code, Codex or Pi as the parent of Rensei's agents."""

import os
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from apps.core.errors import Problem
from rensei.cli import spawn_keys, terminal
from rensei.cli.client import Api, named_host
from rensei.cli.stack import started_api
from rensei.cli.terminal import Json, WrongCall, option
from rensei.coordinators import packs
from rensei.coordinators.connection import KEY_VARIABLE, Connection, checked_key, file_of
from rensei.coordinators.packs import Program
from rensei.home import Home

commands = typer.Typer()
coordinator = typer.Typer(
    help="Let your own Claude Code, Codex or Pi dispatch Rensei's agents.", no_args_is_help=True
)
commands.add_typer(coordinator, name="coordinator")

_RENEW_WITHIN = timedelta(days=1)


@coordinator.command()
def setup(
    program: Program,
    key_file: Annotated[
        Path | None, option("FILE", "A spawn key that you have; - is standard input.")
    ] = None,
    renew: Annotated[bool, typer.Option("--renew", help="Replace a key that still works.")] = False,
    subagent: Annotated[bool, typer.Option("--subagent", help="For Codex: add one.")] = False,
    only_print: Annotated[
        bool, typer.Option("--print", help="Print what it would write, and make no key.")
    ] = False,
    repo: spawn_keys.Repo = "",
    project: spawn_keys.Project = "",
    environment: spawn_keys.Environment = "",
    expires: spawn_keys.Expires = "",
    budget: spawn_keys.Budget = None,
    budget_tokens: spawn_keys.BudgetTokens = None,
    limit: spawn_keys.Limits = None,
    unsandboxed: spawn_keys.Unsandboxed = False,
    json: Json = False,
) -> None:
    """Make a spawn key, and give the program Rensei's tools. Run it again to renew."""
    order = spawn_keys.order(
        repo, project, environment, expires, budget, budget_tokens, limit, unsandboxed
    )
    if subagent and program != Program.CODEX:
        raise WrongCall("--subagent is for Codex. Leave it out.")
    path = file_of(program)
    files = packs.files_for(program, connection=path, subagent=subagent)
    if only_print:
        texts = {str(file.path): file.text for file in files}
        terminal.result({"files": texts}, "\n".join(f"==> {k} <==\n{v}" for k, v in texts.items()))
        return
    contents = {file: file.content() for file in files}  # Any refusal comes before a key is made.
    old = Connection.stored_in(path) if path.exists() else None
    if not (given := _given_key(key_file)):
        connection = _kept_or_made(program, old, order, renew=renew)
    elif order or renew:
        raise WrongCall(f"Those flags make a new key. Drop --key-file and {KEY_VARIABLE}.")
    else:
        connection = Connection(_address(old), given)
    mailbox = _mailbox_of(connection)
    replace(connection, handle=mailbox["handle"]).save(path)
    for file, content in contents.items():
        file.write(content)
    done = {"handle": mailbox["handle"], "expires_at": mailbox["expires_at"], "key_file": str(path)}
    terminal.result(
        done | {"files": [str(file.path) for file in files]},
        f"Wrote {os.path.commonpath([file.path for file in files])}. The key is in {path}.\n"
        f"Start `{program}` anew, and ask it to hand work to Rensei. "
        f"It is {done['handle']} until {spawn_keys.day_and_time(done['expires_at'])}.",
    )


def _address(stored: Connection | None) -> str:
    """The host that is named, or this home's stack if it runs, or the host of the last set-up."""
    if url := named_host():
        return url
    if stored and not Home.current().is_ready():
        return stored.url
    return Api.of(Home.current()).url


def _given_key(file: Path | None) -> str:
    if file:
        return checked_key(terminal.read_text(file, limit=1000))
    return checked_key(key) if (key := os.environ.get(KEY_VARIABLE)) else ""


def _kept_or_made(
    program: Program, old: Connection | None, order: spawn_keys.Order, *, renew: bool
) -> Connection:
    """A new key is a new mailbox and a new budget, so one that is still of use is kept."""
    if old:
        order = _amended(old.order or {}, order)
        is_the_same = (old.url, old.order or {}) == (_address(old), order)
        if is_the_same and not renew and _is_still_of_use(old):
            return old
    api = started_api()
    key = spawn_keys.create(api, program, order)
    terminal.say(f"Made a key that {spawn_keys.summary(key)}.")
    if old:
        terminal.say(f"The key of {old.handle} is not revoked, since that would stop its children.")
    return Connection(api.url, key["key"], order=order)


def _amended(earlier: spawn_keys.Order, order: spawn_keys.Order) -> spawn_keys.Order:
    """A renewal keeps each limit that it does not name."""
    places = {"repository", "project"}
    replaced = places if places & order.keys() else set()
    return {name: value for name, value in earlier.items() if name not in replaced} | order


def _is_still_of_use(connection: Connection) -> bool:
    try:
        mailbox = _mailbox_of(connection)
    except Problem as problem:
        if problem.code == "bad_spawn_key":
            return False
        raise
    left = datetime.fromisoformat(mailbox["expires_at"]) - datetime.now(UTC)
    is_busy = bool(mailbox["children_at_work"] or mailbox["unread"])
    return is_busy or left > _RENEW_WITHIN or connection.order is None


def _mailbox_of(connection: Connection) -> dict[str, Any]:
    import asyncio

    from rensei.coordinators.door import Door

    return asyncio.run(Door(lambda: connection).mail())


@coordinator.command()
def fetch(
    handle: str,
    branch: Annotated[str, option("NAME", "In place of the child's own name for it.")] = "",
    json: Json = False,
) -> None:
    """In your own clone: bring a child's commit in as its branch. Your files stay as they are."""
    import asyncio

    from rensei.coordinators.door import Door
    from rensei.coordinators.fetching import fetch_work

    door = Door(lambda: _connection_for(handle))
    work = asyncio.run(fetch_work(door, handle, clone=Path.cwd(), branch=branch))
    terminal.result(
        work,
        f"{work['branch']} has {work['commit'][:12]}. "
        f"Read it with `git diff {work['base'][:12]} {work['branch']}`.",
    )


def _connection_for(handle: str) -> Connection:
    """A child's handle ends in the same tag as its coordinator's."""
    stored, tag = Connection.all_stored(), handle.partition(".")[2]
    theirs = [each for each in stored if tag and each.handle.endswith(f".{tag}")]
    if theirs:
        return theirs[0]
    if key := _given_key(None):
        return Connection(_address(next(iter(stored), None)), key)
    if len(stored) != 1:
        raise WrongCall(
            f"No key here is known to have dispatched {handle}. Give its whole handle, as "
            f"name.tag, or put its spawn key in {KEY_VARIABLE}."
        )
    return stored[0]
