"""One webhook for each project. Asana chooses its secret, and tells us in a handshake."""

import re
import time

from apps.core.errors import Forbidden
from apps.core.locks import lock
from apps.integrations import credentials
from apps.integrations.asana.client import AsanaClient
from apps.integrations.asana.shapes import Project, Webhook
from apps.integrations.credentials import Credentials
from apps.integrations.http import Rejected
from apps.integrations.models import Connection, Source

_SECRET = "webhook_secret"
_PENDING = "pending_handshake"
_PENDING_SECONDS = 60
"""Longer than our create call can wait. It ends a mark that a crash left behind."""


def secrets_of(connection: Connection) -> list[str]:
    return [value for name, value in connection.credentials.items() if name.startswith(_SECRET)]


def subscribe(source: Source) -> None:
    connection, client = source.connection, AsanaClient(source.connection)
    # A handshake does not name its project, so only one may be awaited at a time.
    with lock(f"subscription:{connection.id}"):
        workspace = client.one(Project, f"/projects/{source.key}").workspace.gid
        hooks = client.each(Webhook, "/webhooks", workspace=workspace, resource=source.key)
        ours = [hook for hook in hooks if hook.target == connection.hook_url]
        if ours and f"{_SECRET}:{source.key}" in connection.credentials:
            return
        for hook in ours:  # Asana never tells a secret twice.
            client.request("DELETE", f"/webhooks/{hook.gid}")
        _create(client, source.key)


def _create(client: AsanaClient, project: str) -> None:
    def store(parts: Credentials) -> None:
        credentials.update(client.connection, lambda held: parts)

    name = f"{_SECRET}:{project}"
    wanted = {"resource": project, "target": client.connection.hook_url}
    store({_PENDING: f"{name} {time.time() + _PENDING_SECONDS}", name: ""})
    try:
        reply = client.send("POST", "/webhooks", data=wanted)
    except Rejected:
        store({name: ""})  # Whoever shook our hand, it made no webhook.
        raise
    finally:
        store({_PENDING: ""})
    if secret := reply.get("X-Hook-Secret"):
        store({name: secret})  # Unlike the handshake, this is known to come from Asana.


def accept(connection: Connection, secret: str) -> None:
    """Anyone can send a handshake, so we take one, and only while our own call waits for it."""

    def once(held: Credentials) -> Credentials:
        name, _, deadline = held.get(_PENDING, " 0").partition(" ")
        if time.time() > float(deadline) or not re.fullmatch(r"[!-~]{16,256}", secret):
            raise Forbidden("unasked_handshake", "No webhook is being created. Bind the project.")
        return {name: secret, _PENDING: ""}

    credentials.update(connection, once)
