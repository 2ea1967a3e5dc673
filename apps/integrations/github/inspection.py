"""Whom a credential acts as, and what it may not do."""

from urllib.parse import quote

from apps.integrations.contract import Inspection
from apps.integrations.github.client import REQUIRED_PERMISSIONS, GitHubClient
from apps.integrations.github.shapes import User
from apps.integrations.models import Connection

_NO_WORKFLOWS = "a change to .github/workflows cannot be pushed"
_ADVISED = {
    ("issues", "write"): "GitHub issues cannot be tickets",
    ("actions", "read"): "agents see a failed job's summary and not its log",
    ("workflows", "write"): _NO_WORKFLOWS,
}
_FINE_GRAINED = (
    "GitHub does not tell what a fine-grained token may do, and keeps a private repository's "
    "check runs from it. Where checks are required, use an App or a classic token."
)


def inspect(connection: Connection) -> Inspection:
    client, held = GitHubClient(connection), connection.credentials
    if client.is_app:
        return _app(client)
    if "token" not in held or "private_key" in held:
        raise client.broken("GitHub needs a `token`, or an App's `app_id` and `private_key`.")
    return _token(client)


def _app(client: GitHubClient) -> Inspection:
    installation = client.installation()

    def lacks(name: str, level: str) -> bool:
        return installation.permissions.get(name) not in (level, "write")

    required = REQUIRED_PERMISSIONS.items()
    if missing := [f"{name}: {level}" for name, level in required if lacks(name, level)]:
        raise client.broken(
            f"The App lacks these permissions: {', '.join(missing)}. Add them in its settings, "
            f"and accept them at {installation.html_url}."
        )
    warnings = tuple(
        f"Until the App is given the permission {name}: {level}, {loss}."
        for (name, level), loss in _ADVISED.items()
        if lacks(name, level)
    )
    if client.connection.problem or client.connection.warnings:
        # A token keeps the permissions that it was made with, and those may have just grown.
        client.renewed(client.fresh_credentials())
    bot = client.one(User, f"/users/{quote(f'{installation.app_slug}[bot]')}")
    return Inspection(bot.account, installation.owner, warnings)


def _token(client: GitHubClient) -> Inspection:
    response = client.request("GET", "/user")  # With no ETag: the scopes come in a header.
    account = client.parse(User, client.json(response)).account
    if "x-oauth-scopes" not in response.headers:
        return Inspection(account, account.handle, (_FINE_GRAINED,))
    scopes = {scope.strip() for scope in response.headers["x-oauth-scopes"].split(",")}
    if not scopes & {"repo", "public_repo"}:
        raise client.broken("The token lacks the `repo` scope.")
    losses = {"repo": "private repositories are out of reach", "workflow": _NO_WORKFLOWS}
    warnings = tuple(
        f"Until the token is given the `{scope}` scope, {loss}."
        for scope, loss in losses.items()
        if scope not in scopes
    )
    return Inspection(account, account.handle, warnings)
