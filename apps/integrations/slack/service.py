from collections.abc import Iterator
from datetime import timedelta
from urllib.parse import parse_qsl

import httpx
from django.http import HttpResponse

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
from apps.integrations.http import at_epoch
from apps.integrations.models import Connection, Delivery
from apps.integrations.slack import buttons, posts
from apps.integrations.slack.client import SlackClient, lacking

_WEBHOOK_LIFETIME = timedelta(minutes=5)
_SCOPES = {"channels:history", "channels:read", "chat:write", "users:read"}
_PRIVATE_SCOPES = {"groups:history", "groups:read"}
_SECRETS_IN_A_PAYLOAD = ("token", "response_url", "trigger_id")


class Slack(Service):
    name = "slack"
    title = "Slack"
    default_url = "https://slack.com/api"
    place_noun = "channel"
    handle_advice = "Give their user name or member ID."
    fields = (
        Field("token", "The app's bot token, under OAuth & Permissions", "RENSEI_SLACK_TOKEN"),
        Field(
            "webhook_secret",
            "The app's signing secret, under Basic Information",
            "RENSEI_SLACK_SIGNING_SECRET",
        ),
    )
    makes_own_secret = True
    hook_advice = "In the app's settings, turn Interactivity on and make this its Request URL."
    starts_runs = False
    signals = ()

    def inspect(self, connection: Connection) -> Inspection:
        client, held = SlackClient(connection), connection.credentials
        if not held.get("token"):
            raise client.broken("There is no bot token. Copy it from OAuth & Permissions.")
        response = client.request("POST", "/auth.test")
        me, scopes = response.json(), _scopes_in(response)
        if not me.get("bot_id"):
            raise client.broken("That is a person's token. Use the bot token, which starts xoxb-.")
        if missing := _SCOPES - scopes:
            raise client.broken(lacking(*missing))
        warnings = []
        if missing := _PRIVATE_SCOPES - scopes:
            warnings.append(f"No private channel can be bound. {lacking(*missing)}")
        if not held.get("webhook_secret"):
            warnings.append("No button will work. Connect again with the app's signing secret.")
        return Inspection(Account(me["user_id"], me["user"]), me["team"], tuple(warnings))

    def places(self, connection: Connection) -> Iterator[Place]:
        """The channels that the app has been invited to, since it can post in no other."""
        client = SlackClient(connection)
        private = _scopes_in(client.request("POST", "/auth.test")) >= _PRIVATE_SCOPES
        types = "public_channel,private_channel" if private else "public_channel"
        for each in client.each(
            "channels", "/users.conversations", types=types, exclude_archived=True
        ):
            yield Place(each["id"], f"#{each['name']}", alias=each["name"])

    def find_account(self, connection: Connection, handle: str) -> Account | None:
        """By member ID or user name. Anyone can take another's display name."""
        wanted = handle.removeprefix("@").casefold()
        for user in SlackClient(connection).each("members", "/users.list"):
            is_a_person = not (user.get("deleted") or user.get("is_bot"))
            if is_a_person and wanted in (user["id"].casefold(), user["name"].casefold()):
                return Account(user["id"], user["name"])
        return None

    def handshake(
        self, connection: Connection, headers: Headers, body: bytes
    ) -> HttpResponse | None:
        """Slack checks an address's certificate with a request that it does not sign."""
        return HttpResponse() if b"ssl_check=1" in body[:200].split(b"&") else None

    def receive(self, connection: Connection, headers: Headers, body: bytes) -> Hook:
        sent_at = headers.get("X-Slack-Request-Timestamp", "")
        require_hmac(
            headers.get("X-Slack-Signature"),
            connection.credentials.get("webhook_secret", ""),
            f"v0:{sent_at}:".encode() + body,
            prefix="v0=",
        )
        require_recent(at_epoch(sent_at), _WEBHOOK_LIFETIME)
        form = dict(parse_qsl(body.decode(errors="replace")))
        payload = readings.parse(form["payload"].encode() if "payload" in form else body)
        kept = {name: value for name, value in payload.items() if name not in _SECRETS_IN_A_PAYLOAD}
        return Hook(digest(body), str(payload.get("type", "")), kept)

    def handle(self, delivery: Delivery) -> str:
        return buttons.handle(delivery) if delivery.event == "block_actions" else ""

    def tend(self, connection: Connection) -> None:
        posts.catch_up(connection)


def _scopes_in(response: httpx.Response) -> set[str]:
    return {scope.strip() for scope in response.headers.get("x-oauth-scopes", "").split(",")}


services.register(Slack.name, Slack())
