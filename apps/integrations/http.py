"""Calling an outside service: one token refresh for all callers, and one pause for all too."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any, ClassVar

import httpx
from django.core.cache import cache as shared_cache
from django.db.models import Q
from django.utils import timezone
from redis import RedisError

from apps.audit import services as audit
from apps.core.errors import Problem, Unavailable
from apps.core.text import digest, one_line
from apps.core.unit import unit
from apps.integrations import credentials
from apps.integrations.credentials import Credentials
from apps.integrations.models import Connection
from apps.runner.redaction import Redactor

MAX_REPLY_BYTES = 16 * 2**20
MAX_PAGES = 200
USUAL_PAUSE = timedelta(minutes=1)
_LONGEST_PAUSE = timedelta(hours=1)
_RENEW_AHEAD_SECONDS = 120
_KEEP_REPLIES_SECONDS = 86_400
_LARGEST_KEPT_REPLY = 2**20
_TRANSPORT_HEADERS = ("content-encoding", "content-length", "transfer-encoding")


class Broken(Unavailable):
    """The credential does not work. Whatever needs it waits until a person has fixed that."""

    def __init__(self, message: str) -> None:
        super().__init__(message, code="connection_broken")


class Rejected(Problem):
    """The service understood, and said no. The same call would get the same answer."""

    def __init__(self, message: str, response: httpx.Response) -> None:
        super().__init__("rejected", message)
        self.response = response


@cache
def _pool() -> httpx.Client:
    return httpx.Client(
        timeout=httpx.Timeout(30, connect=10),
        headers={"User-Agent": "rensei"},
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # Every org shares the pool.
        follow_redirects=True,  # httpx drops `Authorization` on the way to another host.
        mounts={f"all://{host}": httpx.HTTPTransport() for host in ("127.0.0.1", "localhost")},
    )


def mark_broken(connection: Connection, problem: str) -> None:
    connection.problem = problem
    with unit():
        if Connection.objects.filter(id=connection.id, problem="").update(problem=problem):
            audit.append(connection, "connection.broke", id=connection.id)


class Client:
    """A service's subclass says how to sign a call, and how to read a refusal."""

    title: ClassVar[str]
    conditional: ClassVar[bool] = False
    """Whether to repeat a GET with its last ETag."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def headers(self, held: Credentials) -> dict[str, str]:
        return {"Authorization": f"Bearer {held.get('token', '')}"}

    def renew(self, held: Credentials) -> Mapping[str, str]:
        """The parts that replace a token that ran out, with `expires_at` in epoch seconds."""
        return {}

    def is_due(self, held: Credentials) -> bool:
        return float(held.get("expires_at", "inf")) < time.time() + _RENEW_AHEAD_SECONDS

    def is_unauthorised(self, response: httpx.Response) -> bool:
        return response.status_code == 401

    def limited_until(self, response: httpx.Response) -> datetime | None:
        """When calls may go on, if this reply is a rate limit."""
        return retry_after(response) if response.status_code == 429 else None

    def complaint(self, response: httpx.Response) -> str:
        """What the service said was wrong."""
        with suppress(ValueError, LookupError, TypeError):
            return str(response.json()["message"])
        return response.text

    def get(self, path: str, /, **query: Any) -> Any:
        return self.json(self.request("GET", path, params=query or None))

    def send(self, method: str, path: str, /, **body: Any) -> Any:
        return self.json(self.request(method, path, json=body))

    def pages(self, path: str, /, **query: Any) -> Iterator[Any]:
        """Each page's JSON, by the `Link` header."""
        response = self.request("GET", path, params=query or None)
        for _ in self.page_numbers():
            yield self.json(response)
            if not (following := response.links.get("next")):
                return
            # Only its query: the token goes to no address that a reply names.
            response = self.request("GET", path, params=httpx.URL(following["url"]).params)

    def page_numbers(self) -> Iterator[int]:
        """A list that does not end is an error, never a shorter list."""
        yield from range(MAX_PAGES)
        raise Problem("too_many_pages", f"{self.title} sent more than {MAX_PAGES} pages of a list.")

    def json(self, response: httpx.Response) -> Any:
        try:
            return response.json() if response.content else None
        except (ValueError, RecursionError):
            raise Unavailable(
                f"{self.connection.url} does not answer as {self.title} does. Check the address."
            ) from None

    def request(self, method: str, path: str, /, **options: Any) -> httpx.Response:
        """A reply that is a success. `path` follows the connection's URL, unless it is a URL."""
        held = self.fresh_credentials()
        response = self._signed(held, method, path, options)
        if self.is_unauthorised(response) and (renewed := self.renewed(held)) != held:
            response = self._signed(renewed, method, path, options)
        if self.is_unauthorised(response):
            raise self.broken(f"{self.title} refuses the credential ({self.said(response)}).")
        if response.is_error:
            problem = f"{self.title} answered {response.status_code}: {self.said(response)}"
            raise Rejected(problem, response)
        return response

    def fresh_credentials(self) -> Credentials:
        self.connection.refresh_from_db(fields=["ciphertext", "paused_until", "problem"])
        if self.connection.problem and not self.connection.is_on_trial:
            raise Broken(self.connection.problem)
        if (until := self.connection.paused_until) and until > timezone.now():
            raise self._paused(until)
        held = self.connection.credentials
        return self.renewed(held) if self.is_due(held) else held

    def renewed(self, stale: Credentials) -> Credentials:
        """Of all who saw `stale` fail, the first renews it and the others take what it got."""

        def unless_done(held: Credentials) -> Mapping[str, str]:
            return self.renew(held) if self.headers(held) == self.headers(stale) else {}

        credentials.update(self.connection, unless_done)
        return self.connection.credentials

    def broken(self, problem: str) -> Broken:
        """Mark the connection as broken. Returns the error to raise."""
        connection = self.connection
        fix = f"Run `rensei connect {connection.service} --name {connection.name}` to replace it."
        mark_broken(connection, f"{problem} {fix}")
        return Broken(f"{problem} {fix}")

    def said(self, response: httpx.Response) -> str:
        secrets = self.connection.credentials.values()
        return one_line(Redactor(secrets)(self.complaint(response)[:10_000]), 300)

    def _signed(
        self, held: Credentials, method: str, path: str, options: dict[str, Any]
    ) -> httpx.Response:
        headers = self.headers(held) | options.get("headers", {})
        if not (self.conditional and method == "GET"):
            return self.exchange(method, path, **options | {"headers": headers})
        name = f"reply:{digest(f'{self.connection.id} {path} {options}')}"
        kept = None
        with suppress(RedisError):
            kept = shared_cache.get(name)
        headers |= {"If-None-Match": kept[0]["etag"]} if kept else {}
        response = self.exchange(method, path, **options | {"headers": headers})
        if kept and response.status_code == 304:
            return httpx.Response(200, headers=kept[0], content=kept[1], request=response.request)
        small = len(response.content) <= _LARGEST_KEPT_REPLY
        if response.status_code == 200 and "etag" in response.headers and small:
            with suppress(RedisError):
                reply = (dict(response.headers), response.content)
                shared_cache.set(name, reply, _KEEP_REPLIES_SECONDS)
        return response

    def exchange(
        self, method: str, path: str, /, *, keep_end: bool = False, **options: Any
    ) -> httpx.Response:
        """One call, with no credential added. With `keep_end`, a long reply loses its start."""
        url = path if path.startswith(("http://", "https://")) else self.connection.url + path
        content = bytearray()
        try:
            with _pool().stream(method, url, **options) as streamed:
                for chunk in streamed.iter_bytes():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES and not keep_end:
                        raise Problem("too_large", f"{self.title} sent a reply of over 16 MiB.")
                    del content[:-MAX_REPLY_BYTES]
        except httpx.HTTPError as error:
            said = type(error).__name__  # Its text may hold a header, and so a token.
            raise Unavailable(f"{self.title} is not answering ({said}). We keep trying.") from None
        headers = [each for each in streamed.headers.items() if each[0] not in _TRANSPORT_HEADERS]
        response = httpx.Response(
            streamed.status_code, headers=headers, content=bytes(content), request=streamed.request
        )
        if until := self.limited_until(response):
            raise self._pause(until)
        if response.is_server_error:
            raise Unavailable(f"{self.title} answered {response.status_code}. We keep trying.")
        return response

    def _pause(self, until: datetime) -> Unavailable:
        now = timezone.now()
        until = min(max(until, now + timedelta(seconds=1)), now + _LONGEST_PAUSE)
        sooner = Q(paused_until=None) | Q(paused_until__lt=until)
        Connection.objects.filter(sooner, id=self.connection.id).update(paused_until=until)
        return self._paused(until)

    def _paused(self, until: datetime) -> Unavailable:
        return Unavailable(
            f"{self.title}'s rate limit holds every call until {until:%H:%M:%S} UTC.",
            code="rate_limited",
        )


def retry_after(response: httpx.Response) -> datetime:
    """By the `Retry-After` header. With none that can be read, in a minute."""
    with suppress(KeyError, ValueError, OverflowError):
        return timezone.now() + timedelta(seconds=float(response.headers["retry-after"]))
    return timezone.now() + USUAL_PAUSE


def at_epoch(seconds: str | None, *, per_second: int = 1) -> datetime | None:
    with suppress(TypeError, ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(float(seconds or "") / per_second, UTC)
    return None
