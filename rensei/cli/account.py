"""`rensei login`, `pair` and `audit`."""

import io
import json as jsonlib
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from rensei.cli import terminal
from rensei.cli.client import Api
from rensei.cli.terminal import Json

commands = typer.Typer()
audit = typer.Typer(help="The org's signed chain of decisions.", no_args_is_help=True)
commands.add_typer(audit, name="audit")


@commands.command()
def login(json: Json = False) -> None:
    """Print a link that signs you in to a browser, once."""
    link = Api.current().sign_in_link()
    terminal.result({"url": link}, link)


@commands.command()
def pair(json: Json = False) -> None:
    """Print a QR code that signs you in on a phone, once, within 5 minutes."""
    pairing = Api.current().post("pairings")
    if not terminal.wants_json():
        _draw_code(pairing["url"])
    advice = "Scan this with your phone. It signs in as you, once, within 5 minutes."
    terminal.result(pairing, f"{advice}\n{pairing['url']}")


def _draw_code(url: str) -> None:
    import segno
    from rich.console import Console

    code = io.StringIO()
    segno.make_qr(url).terminal(code, compact=True)
    console = Console(highlight=False)
    for line in code.getvalue().splitlines():
        console.out(line, style="bright_white on black")  # The light squares are the drawn ones.


def _entries(api: Api, after: int) -> Iterator[dict[str, Any]]:
    while page := api.get("audit/entries", after=after)["entries"]:
        yield from page
        after = page[-1]["seq"]


@audit.command("export")
def export(
    after: Annotated[int, typer.Option(min=0, help="Start after this entry.")] = 0,
    json: Json = False,
) -> None:
    """Print the chain as a segment: one entry a line."""
    entries = _entries(Api.current(), after)
    if terminal.wants_json():
        terminal.result(list(entries), "")
        return
    for entry in entries:
        print(jsonlib.dumps(entry, separators=(",", ":")))


@audit.command("keys")
def public_keys(json: Json = False) -> None:
    """Print the keys that the chain is signed with, as a JWK set."""
    key_set = Api.current().get("audit/keys")
    terminal.result(key_set, jsonlib.dumps(key_set, indent=2))
