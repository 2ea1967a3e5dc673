"""`rensei login`, `keys` and `audit`."""

import json as jsonlib
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from apps.core.errors import NotFound
from rensei.cli import terminal
from rensei.cli.client import Api
from rensei.cli.terminal import Json, WrongCall

commands = typer.Typer()
keys = typer.Typer(help="API keys. Each acts as the person who made it.", no_args_is_help=True)
audit = typer.Typer(help="The org's signed chain of decisions.", no_args_is_help=True)
commands.add_typer(keys, name="keys")
commands.add_typer(audit, name="audit")


@commands.command()
def login(json: Json = False) -> None:
    """Print a link that signs you in to a browser, once."""
    link = Api.current().sign_in_link()
    terminal.result({"url": link}, link)


@keys.command("create")
def create_key(name: str, json: Json = False) -> None:
    """Make a key, to send as `Authorization: Bearer`. It is shown this once."""
    key = Api.current().post("keys", name=name)
    terminal.result(key, key["key"])


@keys.command("list")
def list_keys(json: Json = False) -> None:
    """List keys, and whether each is revoked."""
    found = list(Api.current().get_all("keys"))
    lines = [
        f"{key['id']}  ...{key['ends_with']}  {'revoked' if key['revoked_at'] else 'active':<8}"
        f"{key['name']}"
        for key in found
    ]
    terminal.result(found, "\n".join(lines))


@keys.command("revoke")
def revoke_key(
    reference: Annotated[str, typer.Argument(metavar="NAME_OR_ID")], json: Json = False
) -> None:
    """Revoke a key. It stops working at once."""
    api = Api.current()
    active = [key for key in api.get_all("keys") if not key["revoked_at"]]
    matches = [key for key in active if reference in (key["id"], key["name"])]
    if not matches:
        raise NotFound("active key")
    if len(matches) > 1:
        raise WrongCall("Several keys have that name. Give the id from `rensei keys list`.")
    key = api.post(f"keys/{matches[0]['id']}/revoke")
    terminal.result(key, f"Revoked {key['name']}.")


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
