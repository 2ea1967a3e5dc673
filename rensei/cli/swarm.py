"""`rensei swarm`: who works on a run or under a spawn key, and what they say to each other."""

from textwrap import indent
from typing import Annotated, Any

import typer

from apps.core.text import one_line
from rensei.cli import progress, terminal
from rensei.cli.client import Api
from rensei.cli.keys import Key, key_named
from rensei.cli.progress import Agent
from rensei.cli.runs import RunId, path_of
from rensei.cli.terminal import Json, WrongCall, option

commands = typer.Typer()


@commands.command()
def swarm(
    reference: RunId = "",
    key: Annotated[str, option("NAME_OR_ID", "A spawn key, in place of RUN.")] = "",
    json: Json = False,
) -> None:
    """Show the agents of a run or a spawn key, and their messages."""
    if bool(reference) == bool(key):
        raise WrongCall("Name a run, or a spawn key with --key NAME_OR_ID.")
    api = Api.current()
    owner = _spawn_key(api, key) if key else api.get(path_of(api, reference))
    whose = {"spawn_key" if key else "run": owner["id"]}
    agents, messages = (list(api.get_all(path, **whose)) for path in ("agents", "messages"))
    lines = [
        f"Agents: {len(agents)}. Cost: {owner['budget']['cost']}.",
        *map(_agent_line, progress.beneath(None, agents)),
        *progress.stalled(agents),
        f"Messages: {len(messages)}.",
        *map(_message_lines, messages),
    ]
    shown = {"agents": agents, "messages": messages, "budget": owner["budget"]}
    terminal.result(shown, "\n".join(lines))


def _spawn_key(api: Api, reference: str) -> Key:
    return key_named(reference, api.get_all("spawn-keys"), what="spawn key")


def _agent_line(agent: Agent) -> str:
    place = "  " * (1 + agent["depth"]) + agent["handle"]
    worker = progress.worker(agent["card"], agent["harness"], agent["model"])
    return f"{place:<31} {agent['state']:<9} {worker}  {one_line(agent['reason'])}".rstrip()


def _message_lines(message: dict[str, Any]) -> str:
    """Every line of the text is marked, so that none can pass for a message of its own."""
    between = f"{one_line(message['sender'])} to {message['recipient']}"
    text = indent(message["text"].strip(), "    | ", lambda line: True)
    return f"  {between}: {message['kind']}, {message['evidence']}\n{text}".rstrip()
