"""Changing a connection's credential, one writer at a time. A refresh token works only once."""

from collections.abc import Callable, Mapping

from apps.audit import secret_use
from apps.core.locks import lock
from apps.integrations.models import Connection

Credentials = dict[str, str]


def update(connection: Connection, change: Callable[[Credentials], Mapping[str, str]]) -> None:
    """Store the parts that `change` returns. It is given the newest credential, and may call out.

    An empty part is removed.
    """
    with lock(f"credentials:{connection.id}"):
        connection.refresh_from_db(fields=["ciphertext"])
        before = connection.credentials
        after = {name: value for name, value in {**before, **change(before)}.items() if value}
        if after != before:
            connection.seal(after)
            connection.save(update_fields=["ciphertext"])


def note_use(connection: Connection, *, purpose: str) -> None:
    secret = f"connection:{connection.name}"
    secret_use.note_hourly(connection, secret, purpose=purpose, org_id=connection.org_id)
