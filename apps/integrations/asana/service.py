from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote

from django.http import HttpResponse

from apps.core.signatures import BadSignature, require_hmac
from apps.core.text import digest, one_line
from apps.integrations import readings
from apps.integrations.asana import subscriptions
from apps.integrations.asana.client import AsanaClient
from apps.integrations.asana.shapes import Me, Named
from apps.integrations.asana.tracker import AsanaTracker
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
from apps.integrations.models import Connection, Source


class Asana(Service):
    name = "asana"
    title = "Asana"
    default_url = "https://app.asana.com/api/1.0"
    place_noun = "project"
    handle_advice = "Give their email address or user ID."
    fields = (
        Field("token", "A personal access token, or a service account's.", "RENSEI_ASANA_TOKEN"),
    )
    makes_own_secret = True
    hook_advice = "There is nothing to add: binding a project creates its webhook."
    tracker = AsanaTracker

    def inspect(self, connection: Connection) -> Inspection:
        client = AsanaClient(connection)
        if not connection.credentials.get("token"):
            raise client.broken("The Asana credential has no token.")
        me = client.one(Me, "/users/me")
        if not me.workspaces:
            raise client.broken("The Asana account is in no workspace. Invite it to yours.")
        return Inspection(me.account, one_line(", ".join(each.name for each in me.workspaces)))

    def places(self, connection: Connection) -> Iterator[Place]:
        client = AsanaClient(connection)
        for workspace in client.one(Me, "/users/me").workspaces:
            path = f"/workspaces/{workspace.gid}/projects"
            for project in client.each(Named, path, archived=False):
                yield Place(project.gid, project.name)

    def find_account(self, connection: Connection, handle: str) -> Account | None:
        if "@" not in handle and not handle.isdecimal():
            return None
        user = AsanaClient(connection).find(Named, f"/users/{quote(handle, safe='')}")
        return user.account if user else None

    def subscribe(self, source: Source) -> None:
        subscriptions.subscribe(source)

    def handshake(
        self, connection: Connection, headers: Headers, body: bytes
    ) -> HttpResponse | None:
        if (secret := headers.get("X-Hook-Secret")) is None:
            return None
        subscriptions.accept(connection, secret)
        return HttpResponse(status=204, headers={"X-Hook-Secret": secret})

    def receive(self, connection: Connection, headers: Headers, body: bytes) -> Hook:
        """A delivery has no id and names no project, so each project's secret is tried."""
        for secret in subscriptions.secrets_of(connection):
            with suppress(BadSignature):
                require_hmac(headers.get("X-Hook-Signature"), secret, body)
                return Hook(digest(body), "events", readings.parse(body))
        raise BadSignature("No project's secret matches the signature.")


services.register(Asana.name, Asana())
