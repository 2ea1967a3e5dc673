import re
from collections.abc import Iterator
from contextlib import suppress

from apps.core.errors import Invalid
from apps.core.signatures import require_hmac
from apps.core.text import digest
from apps.integrations import readings
from apps.integrations.contract import (
    Account,
    Field,
    Headers,
    Hook,
    Inspection,
    Place,
    Service,
    services,
)
from apps.integrations.http import Rejected
from apps.integrations.jira.client import API, SCOPES, JiraClient
from apps.integrations.jira.shapes import Named, User
from apps.integrations.jira.tracker import JiraTracker
from apps.integrations.models import Connection

_UUID = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_HOSTED = re.compile(
    rf"https://([a-z0-9][a-z0-9-]*\.atlassian\.net|api\.atlassian\.com/ex/jira/{_UUID})"
)
_ACCOUNT_ID = re.compile(rf"[0-9a-f]{{24}}|\w+:{_UUID}(:{_UUID})?")
_NEEDED = {"BROWSE_PROJECTS": "Browse projects", "ADD_COMMENTS": "Add comments"}
_WANTED = {
    "TRANSITION_ISSUES": "Statuses cannot follow a run: grant the account Transition issues.",
    "USER_PICKER": "People cannot be looked up: grant the account Browse users and groups.",
}


class Jira(Service):
    name = "jira"
    title = "Jira"
    place_noun = "project"
    handle_advice = "Give their email address, exact display name or account ID."
    past_the_api = "^/(?!ex/jira/).*|/rest/.*"
    fields = (
        Field("email", "The account's email address.", "RENSEI_JIRA_EMAIL", secret=False),
        Field("token", f"Its API token. A scoped one needs {SCOPES}.", "RENSEI_JIRA_TOKEN"),
        Field("webhook_secret", "The webhook's secret.", "RENSEI_JIRA_WEBHOOK_SECRET"),
    )
    hook_advice = (
        "In Jira, open Settings, System, WebHooks. Add the URL and the secret, and choose "
        "issue created, updated and deleted, comment created and updated, and both issue links."
    )
    tracker = JiraTracker

    def is_hosted_at(self, url: str) -> bool:
        return bool(_HOSTED.fullmatch(url))

    def inspect(self, connection: Connection) -> Inspection:
        client = JiraClient(connection)
        held = connection.credentials
        if missing := [part for part in ("email", "token") if not held.get(part)]:
            raise client.broken(f"The Jira credential has no {' and no '.join(missing)}.")
        if not (myself := client.find(User, f"{API}/myself")):
            raise client.broken(f"There is no Jira Cloud site at {connection.url}.")
        lacking = client.lacking(*_NEEDED, *_WANTED)
        if needed := [name for key, name in _NEEDED.items() if key in lacking]:
            raise client.broken(f"Grant the Jira account {' and '.join(needed)} in a project.")
        if "/ex/jira/" in connection.url:
            _require_write_scope(client)
        return Inspection(
            myself.account,
            workspace=client.get(f"{API}/serverInfo")["baseUrl"],
            warnings=tuple(_WANTED[key] for key in lacking),
        )

    def places(self, connection: Connection) -> Iterator[Place]:
        for project in JiraClient(connection).each(Named, f"{API}/project/search", action="browse"):
            yield Place(project.id, project.name, alias=project.key)

    def find_account(self, connection: Connection, handle: str) -> Account | None:
        client = JiraClient(connection)
        if _ACCOUNT_ID.fullmatch(handle):
            user = client.find(User, f"{API}/user", accountId=handle)
            return user.account if user else None
        found = (client.parse(User, it) for it in client.get(f"{API}/user/search", query=handle))
        matches = [user.account for user in found if _goes_by(user, handle.casefold())]
        if len(matches) > 1:
            choices = ", ".join(f"{each.id} ({each.handle})" for each in matches)
            raise Invalid(
                "ambiguous_account", f"Several people fit {handle}. Use an id: {choices}."
            )
        return matches[0] if matches else None

    def receive(self, connection: Connection, headers: Headers, body: bytes) -> Hook:
        secret = connection.credentials.get("webhook_secret", "")
        require_hmac(headers.get("X-Hub-Signature"), secret, body, prefix="sha256=")
        payload = readings.parse(body)
        key = headers.get("X-Atlassian-Webhook-Identifier") or digest(body)
        return Hook(key, str(payload.get("webhookEvent", "")), payload)


def _require_write_scope(client: JiraClient) -> None:
    """No call lists a token's scopes. They are checked before the issue, and there is no 0."""
    with suppress(Rejected):
        client.send("POST", f"{API}/issue/0/transitions")


def _goes_by(user: User, handle: str) -> bool:
    """A search matches hidden addresses too. People choose their names, so a name is no address."""
    if "@" not in handle:
        return user.display_name.casefold() == handle
    if user.email_address:
        return user.email_address.casefold() == handle
    return "@" not in user.display_name


services.register(Jira.name, Jira())
