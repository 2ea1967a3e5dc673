"""`rensei login` and `pair`."""

import io

import typer

from rensei.cli import terminal
from rensei.cli.client import Api
from rensei.cli.terminal import Json

commands = typer.Typer()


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
