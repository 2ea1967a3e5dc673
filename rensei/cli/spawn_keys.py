"""The flags that order a spawn key, in `rensei keys create` and `rensei coordinator setup`."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from rensei.cli import orders
from rensei.cli.client import Api
from rensei.cli.environments import environment_at
from rensei.cli.terminal import WrongCall, option

_QUANTITIES = ("depth", "children", "subtree", "seconds")
_LISTS = ("tools", "repositories", "hosts", "models", "pools")
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_LIMITS = f"A number for {', '.join(_QUANTITIES)}; a list, with commas, for {', '.join(_LISTS)}."

Order = dict[str, Any]
Repo = Annotated[str, option("PATH_OR_URL", "It gets its own project on first use.")]
Project = Annotated[str, option("SLUG", "In place of --repo. Neither is needed with one project.")]
Environment = Annotated[str, option("NAME", "One of the project's environments.")]
Expires = Annotated[str, option("TIME", "Such as 12h or 30d: 7d by default, and 90d at most.")]
Budget = Annotated[str | None, option("USD", "For all its children together; $20 by default.")]
BudgetTokens = Annotated[str | None, option("N", "The same, in tokens.")]
Limits = Annotated[list[str] | None, option("NAME=VALUE", _LIMITS)]
Unsandboxed = Annotated[
    bool, typer.Option("--unsandboxed", help="Its children can do all that Rensei's user can.")
]


def order(
    repo: str,
    project: str,
    environment: str,
    expires: str,
    budget: str | None,
    budget_tokens: str | None,
    limits: list[str] | None,
    unsandboxed: bool,
) -> Order:
    """Only what was asked for. The server has the defaults."""
    where = orders.place(repo=repo, project=project, environment="") if repo else {}
    fields = {
        "repository": where.get("repository"),
        "project": project or None,
        "environment": environment or None,
        "expires_in_seconds": _seconds(expires) if expires else None,
        "budget_usd": orders.amount(budget),
        "budget_tokens": orders.count(budget_tokens),
        "unsandboxed": unsandboxed or None,
        **dict(map(_limit, limits or [])),
    }
    return {name: value for name, value in fields.items() if value is not None}


def _seconds(time: str) -> int:
    if not (match := re.fullmatch(r"([0-9]{1,9}) ?([smhdw])", time.strip())):
        raise WrongCall("Give --expires with its unit, such as 90m, 12h or 7d.")
    return int(match[1]) * _SECONDS_IN[match[2]]


def _limit(given: str) -> tuple[str, int | list[str]]:
    name, equals, value = map(str.strip, given.partition("="))
    if name in _QUANTITIES and re.fullmatch("[0-9]{1,9}", value):
        return name, int(value)
    if name in _LISTS and equals:
        return name, list(filter(None, map(str.strip, value.split(","))))
    raise WrongCall(f"Give --limit as NAME=VALUE, not {given!r}. {_LIMITS}")


def create(api: Api, name: str, ordered: Order) -> dict[str, Any]:
    fields = dict(ordered)
    if repository := fields.pop("repository", ""):
        where = {"repository": repository, "project": ""}
        where["environment"] = fields.get("environment", "default")
        project = environment_at(api, where, make=True)["project"]
        fields["project"] = api.get(f"projects/{project}")["slug"]
    return api.post("spawn-keys", name=name, **fields)


def has_expired(key: dict[str, Any]) -> bool:
    expiry = key.get("expires_at")
    return expiry is not None and datetime.fromisoformat(expiry) <= datetime.now(UTC)


def summary(key: dict[str, Any]) -> str:
    return f"spawns in {key['project']} as {key['handle']} until {day_and_time(key['expires_at'])}"


def day_and_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M %Z}"
