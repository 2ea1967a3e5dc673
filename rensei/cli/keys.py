"""`rensei keys`: API keys and spawn keys."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer

from apps.core.errors import NotFound
from rensei.cli import spawn_keys, terminal
from rensei.cli.client import Api
from rensei.cli.terminal import Json, WrongCall, option

commands = typer.Typer()
keys = typer.Typer(
    help="API keys, which act as the person who made them, and spawn keys.", no_args_is_help=True
)
commands.add_typer(keys, name="keys")

Key = dict[str, Any]
Scopes = Annotated[
    list[str] | None,
    option("NAME", "read, run, signoff, configure, keys or audit; repeat it. By default, all."),
]
Expires = Annotated[
    str,
    option("TIME", "Such as 12h or 30d. By default never; for a spawn key 7d, 90d at most."),
]


@keys.command("create")
def create_key(
    name: str,
    scope: Scopes = None,
    expires: Expires = "",
    spawn: Annotated[
        bool, typer.Option("--spawn", help="For a coordinator. The flags below need this.")
    ] = False,
    repo: spawn_keys.Repo = "",
    project: spawn_keys.Project = "",
    environment: spawn_keys.Environment = "",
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
    if spawn and scope:
        raise WrongCall("A spawn key has no scopes. Narrow it with --limit.")
    if not spawn and order.keys() - {"expires_in_seconds"}:
        raise WrongCall("An API key has no project, budget or limit. Add --spawn.")
    if scope:
        order["scopes"] = [name.strip() for given in scope for name in given.split(",")]
    api = Api.current()
    key = spawn_keys.create(api, name, order) if spawn else api.post("keys", name=name, **order)
    terminal.result(key, key["key"])


def _every_key(api: Api) -> list[Key]:
    return [*api.get_all("keys"), *({**key, "spawn": True} for key in api.get_all("spawn-keys"))]


def _state_of(key: Key) -> str:
    if key["revoked_at"]:
        return "revoked"
    return "expired" if spawn_keys.has_expired(key) else "active"


def key_named(reference: str, among: Iterable[Key], *, what: str) -> Key:
    """By its id, its name or its handle. Of several, the one that is active."""
    named = [key for key in among if reference in (key["id"], key["name"], key.get("handle"))]
    if not (matches := [key for key in named if _state_of(key) == "active"] or named):
        raise NotFound(what)
    if len(matches) > 1:
        raise WrongCall("Several keys have that name. Give the id from `rensei keys list`.")
    return matches[0]


def _summary(key: Key) -> str:
    expiry, last_use = key.get("expires_at"), key.get("last_used_at")
    parts = [
        ", ".join(key.get("scopes") or ["everything"]),
        expiry and f"until {spawn_keys.day_and_time(expiry)}",
        f"last used {spawn_keys.day_and_time(last_use)}" if last_use else "no use on record",
    ]
    return "; ".join(filter(None, parts))


@keys.command("list")
def list_keys(json: Json = False) -> None:
    """List keys, with their state, scopes, expiry and last use."""
    found = _every_key(Api.current())
    lines = [
        f"{key['id']}  ...{key['ends_with']}  {_state_of(key):<8}{key['name']}"
        f"  ({spawn_keys.summary(key) if 'spawn' in key else _summary(key)})"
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
    found = key_named(reference, active, what="active key")
    key = api.post(f"{'spawn-keys' if 'spawn' in found else 'keys'}/{found['id']}/revoke")
    terminal.result(key, f"Revoked {key['name']}.")
