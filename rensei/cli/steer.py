"""`rensei steer`."""

from typing import Annotated

import typer

from apps.core.errors import Problem
from rensei.cli import terminal
from rensei.cli.client import Api
from rensei.cli.runs import RunId
from rensei.cli.runs import _path_of as path_of
from rensei.cli.terminal import Json

commands = typer.Typer()


@commands.command()
def steer(
    reference: RunId,
    text: Annotated[str, typer.Argument(help="What the agent should do differently.")],
    json: Json = False,
) -> None:
    """Send a message to the agent that is at work on a run."""
    api = Api.current()
    sessions = api.get(path_of(api, reference))["steps"][-1]["sessions"]
    if not sessions:
        raise Problem("cannot_steer", "No agent is at work on this run. See `rensei show`.")
    sent = api.post(f"sessions/{sessions[-1]['id']}/steer", text=text)
    terminal.result(sent, "Sent. The agent reads it once its current tool call has ended.")
