"""Calls to an identity provider, at addresses that an org's owner or the provider itself gave."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from io import BytesIO
from threading import BoundedSemaphore
from typing import Any
from uuid import UUID

import requests
from django.db import connections
from requests.adapters import BaseAdapter

from apps.core.errors import Invalid, Unavailable
from apps.core.sockets import cut_off
from apps.core.text import one_line
from apps.orgs.models import IdentityProvider
from apps.runner.addresses import Guard, Refused, address_of

MAX_REPLY_BYTES = 2**20
MAX_CALLS_AT_ONCE = 8
_CALL_SECONDS = 10
_places: dict[UUID, BoundedSemaphore] = {}


def guarded_session(provider: IdentityProvider) -> requests.Session:
    session = requests.Session()
    session.trust_env = False
    for scheme in ("http://", "https://"):
        session.mount(scheme, _Guarded(provider))
    return session


@contextmanager
def _waiting_on(provider: IdentityProvider) -> Iterator[None]:
    """Anyone can start a call, so a slow provider must hold few threads and no connection."""
    places = _places.setdefault(provider.id, BoundedSemaphore(MAX_CALLS_AT_ONCE))
    if not places.acquire(blocking=False):
        raise Unavailable(f"Too many sign-ins are waiting for {provider}. Try again in a moment.")
    try:
        connections.close_all()
        yield
    finally:
        places.release()


class _Guarded(BaseAdapter):
    """A grant is for the issuer's own host and port. Redirects are not followed."""

    def __init__(self, provider: IdentityProvider) -> None:
        self.provider = provider
        self.granted = [address_of(provider.issuer)] if provider.is_private else []

    def send(self, request: requests.PreparedRequest, *args: Any, **kw: Any) -> requests.Response:
        place = address_of(url := str(request.url))
        if url.startswith("http:") and place not in self.granted:
            raise Invalid("invalid", f"The provider names {place} without https. Correct it there.")
        try:
            with _waiting_on(self.provider):
                return self._call(request, place)
        except Refused:
            advice = "An operator can mark the issuer's own as private."
            message = f"{place} leads to a private address. {advice}"
            raise Invalid("private_address", message) from None
        except (OSError, HTTPException) as error:
            cause = one_line(str(error)) if isinstance(error, OSError) else "a broken reply"
            raise Unavailable(f"{place} cannot be reached ({cause}). Try later.") from None

    def _call(self, request: Any, place: str) -> requests.Response:
        from httpx import create_ssl_context

        host, port = place.rpartition(":")[0], int(place.rpartition(":")[2])
        tls = create_ssl_context() if request.url.startswith("https:") else None
        connection = HTTPSConnection(host, port, context=tls) if tls else HTTPConnection(host, port)
        with (
            closing(connection),
            Guard(self.granted).connect(host, port) as plain,
            cut_off(plain, after=_CALL_SECONDS),
        ):
            connection.sock = tls.wrap_socket(plain, server_hostname=host) if tls else plain
            headers = {**request.headers, "Accept-Encoding": "identity"}
            connection.request(request.method, request.path_url, request.body, headers)
            with connection.getresponse() as reply:
                response = requests.Response()
                response.status_code = reply.status
                response.headers["Content-Type"] = reply.getheader("Content-Type", "")
                response.raw = BytesIO(reply.read(MAX_REPLY_BYTES))
        return response

    def close(self) -> None:
        """No connection outlasts its call."""
