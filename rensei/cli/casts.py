"""`rensei cast`: a session's recording, for any asciicast player."""

import json as jsonlib
from typing import Annotated
from urllib.parse import urlsplit
from uuid import UUID

import typer

from rensei.cli import terminal
from rensei.cli.client import Api
from rensei.cli.terminal import Json, WrongCall

commands = typer.Typer()


@commands.command()
def cast(
    session: Annotated[str, typer.Argument(help="Its id, or the address of its page.")],
    json: Json = False,
) -> None:
    """Print a session's recording as asciicast v2."""
    lines = Api.current().get_text(f"sessions/{_id_in(session)}/recording").splitlines()
    terminal.result([jsonlib.loads(line) for line in lines], "\n".join(lines))


def _id_in(reference: str) -> UUID:
    try:
        return UUID(urlsplit(reference.strip()).path.removeprefix("/sessions/").partition("/")[0])
    except ValueError:
        raise WrongCall("Give a session's whole id. `rensei show RUN --json` lists them.") from None
