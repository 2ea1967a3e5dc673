"""`rensei login`, `keys` and `audit`."""

import json as jsonlib
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from apps.core.errors import NotFound
from rensei.cli import spawn_keys, terminal
from rensei.cli.client import Api
from rensei.cli.terminal import Json, WrongCall

commands = typer.Typer()
keys = typer.Typer(
    help="API keys, which act as the person who made them, and spawn keys.", no_args_is_help=True
)
audit = typer.Typer(help="The org's signed chain of decisions.", no_args_is_help=True)
commands.add_typer(keys, name="keys")
commands.add_typer(audit, name="audit")


@commands.command()
def login(json: Json = False) -> None:
    """Print a link that signs you in to a browser, once."""
    link = Api.current().sign_in_link()
    terminal.result({"url": link}, link)


@keys.command("create")
def create_key(
    name: str,
    spawn: Annotated[
        bool, typer.Option("--spawn", help="For a coordinator. The flags below need this.")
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
    """Make a key, to send as `Authorization: Bearer`. It is shown this once."""
    order = spawn_keys.order(
        repo, project, environment, expires, budget, budget_tokens, limit, unsandboxed
    )
    if order and not spawn:
        raise WrongCall("An API key has no project, expiry, budget or limit. Add --spawn.")
    api = Api.current()
    key = spawn_keys.create(api, name, order) if spawn else api.post("keys", name=name)
    terminal.result(key, key["key"])


def _every_key(api: Api) -> list[dict[str, Any]]:
    return [*api.get_all("keys"), *({**key, "spawn": True} for key in api.get_all("spawn-keys"))]


def _state_of(key: dict[str, Any]) -> str:
    if key["revoked_at"]:
        return "revoked"
    return "expired" if "spawn" in key and spawn_keys.has_expired(key) else "active"


@keys.command("list")
def list_keys(json: Json = False) -> None:
    """List keys, and whether each is revoked or has expired."""
    found = _every_key(Api.current())
    lines = [
        f"{key['id']}  ...{key['ends_with']}  {_state_of(key):<8}{key['name']}"
        + (f"  ({spawn_keys.summary(key)})" if "spawn" in key else "")
        for key in found
    ]
    terminal.result(found, "\n".join(lines))


@keys.command("revoke")
def revoke_key(
    reference: Annotated[str, typer.Argument(metavar="NAME_OR_ID")], json: Json = False
) -> None:
    """Revoke a key. It stops working at once, and a spawn key's children are cancelled."""
    api = Api.current()
    active = [key for key in _every_key(api) if _state_of(key) == "active"]
    matches = [key for key in active if reference in (key["id"], key["name"])]
    if not matches:
        raise NotFound("active key")
    if len(matches) > 1:
        raise WrongCall("Several keys have that name. Give the id from `rensei keys list`.")
    kind = "spawn-keys" if "spawn" in matches[0] else "keys"
    key = api.post(f"{kind}/{matches[0]['id']}/revoke")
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
