import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from uuid import uuid4

from apps.core.signatures import require_hmac, require_recent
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
from apps.integrations.http import Rejected, at_epoch
from apps.integrations.linear import install, queries, threads
from apps.integrations.linear.client import LinearClient
from apps.integrations.linear.mirror import mirror
from apps.integrations.linear.shapes import User
from apps.integrations.linear.tracker import LinearTracker
from apps.integrations.models import Connection, Delivery

_WEBHOOK_LIFETIME = timedelta(minutes=1)
_WITHOUT = {
    "app:assignable": "Issues cannot be delegated to the app",
    "app:mentionable": "The app cannot be mentioned",
}
_NO_SESSIONS = (
    "Runs report in comments, with no live thread and no stop button. Turn on webhooks with "
    '"Agent session events" in the app\'s settings, and install it again.'
)
_A_PERSON = (
    "An API key acts as its owner: runs report in that person's comments, and assigning an issue "
    "to them starts a run. For an agent of its own with live threads, connect an OAuth app."
)


class Linear(Service):
    name = "linear"
    title = "Linear"
    default_url = "https://api.linear.app"
    place_noun = "team"
    handle_advice = "Give their email address or display name."
    past_the_api = "/graphql$"
    fields = (
        Field("api_key", "A personal API key, if you use no OAuth app", "RENSEI_LINEAR_API_KEY"),
        Field("client_id", "The OAuth app's client ID", "RENSEI_LINEAR_CLIENT_ID", secret=False),
        Field("client_secret", "The OAuth app's client secret", "RENSEI_LINEAR_CLIENT_SECRET"),
        Field("webhook_secret", "The webhook's signing secret", "RENSEI_LINEAR_WEBHOOK_SECRET"),
    )
    makes_own_secret = True
    hook_advice = (
        "In the OAuth app's settings, turn on webhooks with Issues, Comments and Agent session "
        "events. With an API key, add one for Issues and Comments in Settings > API > Webhooks."
    )
    tracker = LinearTracker

    def install_url(self, connection: Connection) -> str:
        held = connection.credentials
        is_installed = "access_token" in held and not connection.problem
        if is_installed or not {"client_id", "client_secret"} <= held.keys():
            return ""
        site = "https://linear.app" if self.is_hosted_at(connection.url) else connection.url
        return install.authorize_url(connection, site=site)

    def inspect(self, connection: Connection) -> Inspection:
        client = LinearClient(connection)
        _require_parts(client)
        viewer = client.query(queries.VIEWER)["viewer"]
        if client.is_app:
            warnings = _missing_scopes(client)
            warnings += [] if viewer["supportsAgentSessions"] else [_NO_SESSIONS]
        else:
            _require_write_access(client)
            warnings = [_A_PERSON]
        account = client.parse(User, viewer).account
        return Inspection(account, viewer["organization"]["name"], tuple(warnings))

    def places(self, connection: Connection) -> Iterator[Place]:
        for team in LinearClient(connection).gather(queries.TEAMS, ["teams"])["teams"]:
            yield Place(team["id"], team["name"], alias=team["key"])

    def find_account(self, connection: Connection, handle: str) -> Account | None:
        handle = handle.removeprefix("@")
        wanted = {"email" if "@" in handle else "displayName": {"eqIgnoreCase": handle}}
        client = LinearClient(connection)
        found = client.query(queries.USER, filter=wanted)["users"]["nodes"]
        return client.parse(User, found[0]).account if found else None

    def receive(self, connection: Connection, headers: Headers, body: bytes) -> Hook:
        secret = connection.credentials.get("webhook_secret", "")
        require_hmac(headers.get("Linear-Signature"), secret, body)
        payload = readings.parse(body)
        sent_at = at_epoch(payload.get("webhookTimestamp"), per_second=1000)
        require_recent(sent_at, _WEBHOOK_LIFETIME)
        # `Linear-Delivery` and `Linear-Event` are not signed. The body says the same, and is.
        event = json.dumps(payload | {"webhookTimestamp": None}, sort_keys=True)
        return Hook(digest(event), str(payload.get("type", "")), payload)

    def is_urgent(self, delivery: Delivery) -> bool:
        """Linear calls a new session unresponsive after ten seconds of silence."""
        match delivery.payload:
            case {"action": "created", "agentSession": {"id": str(), "creatorId": str(creator)}}:
                return creator != delivery.connection.account_id
        return False

    def acknowledge(self, delivery: Delivery) -> None:
        threads.acknowledge(LinearClient(delivery.connection), delivery.payload["agentSession"])

    def tend(self, connection: Connection) -> None:
        if (client := LinearClient(connection)).is_app:
            mirror(client)


def _require_parts(client: LinearClient) -> None:
    held = client.connection.credentials
    if not client.is_app and "api_key" not in held:
        raise client.broken("Linear needs an api_key, or an app's client_id and client_secret.")
    if client.is_app and "client_secret" not in held:
        raise client.broken("The Linear app has a client_id and no client_secret.")
    if client.is_app and "access_token" not in held:
        raise client.broken(
            "The Linear app is not installed yet. An admin of the workspace must open its install "
            f"link, and the app must list {install.redirect_uri()} as a callback URL."
        )


def _missing_scopes(client: LinearClient) -> list[str]:
    granted = client.connection.credentials.get("scope", "").split() or install.SCOPES
    if "write" not in granted:
        raise client.broken("The Linear app was installed without the scope `write`.")
    return [
        f"{effect}: it lacks the scope `{scope}`. Install it again."
        for scope, effect in _WITHOUT.items()
        if scope not in granted
    ]


def _require_write_access(client: LinearClient) -> None:
    """A key cannot list its scopes. A change to no issue is refused for its scope, if at all."""
    with suppress(Rejected):
        client.mutate(queries.UPDATE_ISSUE, id=str(uuid4()), input={})


services.register(Linear.name, Linear())
