"""Calling an outside service: one token refresh for all callers, and one pause for all too."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache, reduce
from http.cookiejar import CookieJar, DefaultCookiePolicy
from operator import getitem
from typing import Any, ClassVar, TypeVar

import httpx
from django.db.models import Q
from django.utils import timezone
from pydantic import BaseModel, ValidationError

from apps.audit import services as audit
from apps.core.errors import Problem, Unavailable
from apps.core.text import one_line
from apps.core.unit import unit
from apps.integrations import credentials
from apps.integrations.credentials import Credentials
from apps.integrations.models import Connection
from apps.runner.redaction import Redactor

Shape = TypeVar("Shape", bound=BaseModel)

MAX_REPLY_BYTES = 16 * 2**20
MAX_PAGES = 200
_USUAL_PAUSE = timedelta(minutes=1)
_LONGEST_PAUSE = timedelta(hours=1)
_RENEW_AHEAD_SECONDS = 120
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
    address_advice: ClassVar[str] = "Check the address."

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
        return str(field_in(response, "message") or response.text)

    def is_missing(self, refusal: Rejected) -> bool:
        """Whether the service says that there is no such thing."""
        return refusal.response.status_code == 404

    def get(self, path: str, /, **query: Any) -> Any:
        return self.json(self.request("GET", path, params=query or None))

    def send(self, method: str, path: str, /, **body: Any) -> Any:
        return self.json(self.request(method, path, json=body))

    def one(self, shape: type[Shape], path: str, /, **query: Any) -> Shape:
        return self.parse(shape, self.get(path, **query))

    def find(self, shape: type[Shape], path: str, /, **query: Any) -> Shape | None:
        try:
            return self.one(shape, path, **query)
        except Rejected as refusal:
            if self.is_missing(refusal):
                return None
            raise

    def pages(
        self, path: str, cursor: str, following: Callable[[Any], object], /, **query: Any
    ) -> Iterator[Any]:
        """Each page's JSON. `following` finds in one the next value of the parameter `cursor`."""
        for _ in self.page_numbers():
            yield (page := self.get(path, **query))
            query[cursor] = following(page)
            if not query[cursor]:
                return

    def page_numbers(self) -> Iterator[int]:
        """A list that does not end is an error, never a shorter list."""
        yield from range(MAX_PAGES)
        raise Problem("too_many_pages", f"{self.title} sent more than {MAX_PAGES} pages of a list.")

    def json(self, response: httpx.Response) -> Any:
        try:
            return response.json() if response.content else None
        except (ValueError, RecursionError):
            raise self.strange("JSON") from None

    def parse(self, shape: type[Shape], reply: Any) -> Shape:
        try:
            return shape.model_validate(reply)
        except ValidationError:  # Its text repeats the reply, which may hold a token.
            raise self.strange(shape.__name__) from None

    def strange(self, expected: str) -> Unavailable:
        return Unavailable(
            f"{self.connection.url} does not answer as {self.title} does "
            f"(we expected {expected}). {self.address_advice}"
        )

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
        return self.exchange(method, path, **options | {"headers": headers})

    def exchange(
        self, method: str, path: str, /, *, keep_end: bool = False, **options: Any
    ) -> httpx.Response:
        """One call, with no credential added. With `keep_end`, a long reply loses its start."""
        url = path if path.startswith(("http://", "https://")) else self.connection.url + path
        credentials.note_use(self.connection, purpose="service")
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
        if streamed.request.method != method:  # Or a write would be lost, and pass for done.
            raise self.strange(f"a {method} not to be redirected")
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


def field_in(response: httpx.Response, *path: str) -> Any:
    """None if it is not there. An error may come from a proxy, in any shape."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return reduce(getitem, path, response.json())
    return None


def following_query(response: httpx.Response) -> dict[str, str] | None:
    """Of the next page, by the `Link` header. The token goes to no address that a reply names."""
    following = response.links.get("next")
    return dict(httpx.URL(following["url"]).params) if following else None


def retry_after(response: httpx.Response) -> datetime:
    """By the `Retry-After` header. With none that can be read, in a minute."""
    with suppress(KeyError, ValueError, OverflowError):
        return timezone.now() + timedelta(seconds=float(response.headers["retry-after"]))
    return timezone.now() + _USUAL_PAUSE


def at_epoch(seconds: str | None, *, per_second: int = 1) -> datetime | None:
    with suppress(TypeError, ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(float(seconds or "") / per_second, UTC)
    return None
