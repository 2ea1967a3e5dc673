"""Calling a browser's push service (RFC 8030), at an address that a user gave."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from http.client import HTTPException, HTTPSConnection

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from apps.console.push import keys
from apps.core.errors import Invalid, Problem, Unavailable
from apps.core.sockets import cut_off
from apps.core.text import one_line
from apps.runner.addresses import Guard, Refused, address_of, is_network

TIME_TO_LIVE = timedelta(days=1)
_CALL_SECONDS = 15
_URL = re.compile(r"https://(?P<host>[a-z0-9.-]{1,253})(:(?P<port>\d{1,5}))?(?P<path>/[!-~]*)")
_MAX_URL_CHARACTERS = 2048


class Gone(Exception):
    """The browser has given its subscription up."""


def guard() -> Guard:
    places = settings.RENSEI_PUSH_PRIVATE_ADDRESSES.replace(",", " ").split()
    try:
        return Guard(place if is_network(place) else address_of(place) for place in places)
    except ValueError as error:
        raise ImproperlyConfigured(f"Correct RENSEI_PUSH_PRIVATE_ADDRESSES: {error}.") from None


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    path: str
    p256dh: str
    auth: str

    @classmethod
    def checked(cls, url: str, *, p256dh: str, auth: str) -> "Endpoint":
        found = _URL.fullmatch(url) if len(url) <= _MAX_URL_CHARACTERS else None
        if not found or not 0 < (port := int(found["port"] or 443)) < 2**16:
            raise Invalid("invalid", "A push service needs an https address. Try another browser.")
        if not keys.are_usable(p256dh=p256dh, auth=auth):
            raise Invalid("invalid", "The browser's keys cannot be used. Try another browser.")
        endpoint = cls(found["host"], port, found["path"], p256dh, auth)
        with endpoint._explained():
            guard().addresses_for(endpoint.host, port)
        return endpoint

    @property
    def origin(self) -> str:
        return f"https://{self.host}:{self.port}".removesuffix(":443")

    def send(self, message: bytes) -> None:
        headers = {
            "Authorization": keys.authorization_for(self.origin),
            "Content-Encoding": "aes128gcm",
            "Content-Type": "application/octet-stream",
            "TTL": str(int(TIME_TO_LIVE.total_seconds())),
            "Urgency": "high",
        }
        with self._explained():
            status = self._post(
                keys.encrypted(message, p256dh=self.p256dh, auth=self.auth), headers
            )
        if status in (404, 410):
            raise Gone
        if status in (408, 429) or status >= 500:
            raise Unavailable(f"{self.host} answered {status}.")
        if status >= 300:
            raise Problem("push_refused", f"{self.host} refused it with {status}.")

    def _post(self, body: bytes, headers: dict[str, str]) -> int:
        from httpx import create_ssl_context

        tls = create_ssl_context()
        with (
            closing(HTTPSConnection(self.host, self.port, context=tls)) as connection,
            guard().connect(self.host, self.port) as plain,
            cut_off(plain, after=_CALL_SECONDS),
        ):
            connection.sock = tls.wrap_socket(plain, server_hostname=self.host)
            connection.request("POST", self.path, body, headers)
            with connection.getresponse() as reply:
                return reply.status

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Refused:
            raise Invalid(
                "private_address",
                f"{self.host}:{self.port} leads to a private address. "
                "An operator can list it in RENSEI_PUSH_PRIVATE_ADDRESSES.",
            ) from None
        except (OSError, HTTPException) as error:
            cause = one_line(str(error)) if isinstance(error, OSError) else "a broken reply"
            raise Unavailable(f"{self.host} cannot be reached ({cause}). Try later.") from None
