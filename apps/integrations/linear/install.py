"""Installing the OAuth app in a workspace, as an agent with a user of its own."""

from datetime import timedelta
from urllib.parse import urlencode

from django.conf import settings
from django.core import signing
from django.urls import reverse

from apps.audit import services as audit
from apps.core.errors import Forbidden, Problem, Unavailable
from apps.core.tenancy import tenant
from apps.core.text import digest
from apps.core.unit import records_refusals, unit
from apps.integrations import credentials
from apps.integrations.connections import check_connection
from apps.integrations.credentials import Credentials
from apps.integrations.http import Broken
from apps.integrations.linear.client import LinearClient
from apps.integrations.models import Connection

SCOPES = ("read", "write", "app:assignable", "app:mentionable")
LINK_LIFETIME = timedelta(minutes=30)
_SALT = "linear-install"


class StaleLink(Forbidden):
    def __init__(self) -> None:
        super().__init__(
            "stale_install_link",
            "This install link has expired, has been used, or is not ours. "
            "Run `rensei connect linear` for a new one.",
        )


def redirect_uri() -> str:
    return settings.RENSEI_PUBLIC_URL + reverse("linear-callback")


def authorize_url(connection: Connection, *, site: str) -> str:
    claim = [str(connection.org_id), str(connection.id), digest(connection.ciphertext)]
    query = {
        "client_id": connection.credentials["client_id"],
        "redirect_uri": redirect_uri(),
        "response_type": "code",
        "scope": ",".join(SCOPES),
        "actor": "app",
        "prompt": "consent",
        "state": signing.dumps(claim, salt=_SALT),
    }
    return f"{site}/oauth/authorize?{urlencode(query)}"


def finish(*, state: str, code: str) -> Connection:
    try:
        org_id, connection_id, sealed = signing.loads(state, salt=_SALT, max_age=LINK_LIFETIME)
    except signing.BadSignature:
        raise StaleLink from None
    with tenant(org_id):
        if not (connection := Connection.objects.filter(id=connection_id).first()):
            raise StaleLink
        install_app(actor=connection, sealed=sealed, code=code)
        try:
            check_connection(connection)
        except Problem as problem:
            again = f"Run `rensei connect linear --name {connection.name}` to check it again."
            said = problem.message if isinstance(problem, Broken) else again
            raise Unavailable(f"The app is installed, but its check failed. {said}") from None
    return connection


@records_refusals
def install_app(*, actor: Connection, sealed: str, code: str) -> None:
    """A link is for the credential as it was then sealed, so storing the tokens spends it."""
    connection = actor

    def exchange(held: Credentials) -> Credentials:
        if digest(connection.ciphertext) != sealed:
            raise StaleLink
        return LinearClient(connection).grant(
            held, grant_type="authorization_code", code=code, redirect_uri=redirect_uri()
        )

    credentials.update(connection, exchange)
    with unit():
        scopes = connection.credentials.get("scope", "").split()
        audit.append(connection, "connection.installed", id=connection.id, scopes=scopes)
