"""The REST API, of the stack in RENSEI_HOME or of the host in RENSEI_URL."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any, Self
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import OpenerDirector, ProxyHandler, Request, build_opener

from apps.core.errors import Problem
from apps.core.text import one_line
from apps.runner.protocol import MAX_REQUEST_BYTES
from rensei.cli.terminal import WrongCall, say
from rensei.home import Home

_TIMEOUT_SECONDS = 120
_PATIENCE_SECONDS = 120
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Unreachable(Problem):
    def __init__(self, message: str) -> None:
        super().__init__("unreachable", message)


class Answered(Problem):
    """The host's own error, with whatever else it said, such as a file's mistakes."""

    def __init__(self, body: dict[str, Any]) -> None:
        super().__init__(body["code"], body["message"])
        self._body = body

    def as_json(self) -> dict[str, Any]:
        return self._body


def names_another_host() -> bool:
    return bool(os.environ.get("RENSEI_URL"))


def named_host() -> str:
    """The address in RENSEI_URL, if there is one."""
    url = os.environ.get("RENSEI_URL", "")
    if url and not re.fullmatch(r"https?://[!-~]+", url):
        raise WrongCall("RENSEI_URL must begin with http:// or https://.")
    return url.rstrip("/")


def _open_patiently(opener: OpenerDirector, request: Request) -> Any:
    """A request that is over the rate limit has done nothing, so it is safe to send again."""
    patience = _PATIENCE_SECONDS
    while True:
        try:
            return opener.open(request, timeout=_TIMEOUT_SECONDS)
        except HTTPError as error:
            asked = error.headers.get("Retry-After", "")
            if error.code != 429 or not re.fullmatch("[0-9]{1,9}", asked):
                raise
            if (seconds := max(int(asked), 1)) > patience:
                raise
            error.close()
        if patience == _PATIENCE_SECONDS:
            say(f"Over the rate limit. Trying again in {seconds} s.")
        patience -= seconds
        time.sleep(seconds)


@dataclass(frozen=True)
class Api:
    url: str
    key: str = field(repr=False)

    @classmethod
    def current(cls) -> Self:
        url, key = named_host(), os.environ.get("RENSEI_API_KEY", "").strip()
        if not re.fullmatch(r"[!-~]*", key):
            raise WrongCall("RENSEI_API_KEY holds characters that no key has. Copy it again.")
        if not url:
            return cls.of(Home.current(), key=key)
        if not key:
            raise WrongCall("RENSEI_URL needs RENSEI_API_KEY. Make one with `rensei keys create`.")
        return cls(url, key)

    @classmethod
    def of(cls, home: Home, *, key: str = "") -> Self:
        state = home.state()
        if not (state.get("ready") and home.api_key.exists()):
            raise Unreachable("Rensei is not running. Start it with `rensei up`.")
        return cls(state["url"], key or home.api_key.read_text().strip())

    @property
    def is_local(self) -> bool:
        return urlsplit(self.url).hostname in _LOOPBACK

    def get(self, path: str, **query: Any) -> Any:
        return self._call("GET", f"{path}/?{urlencode(query)}", None)

    def get_text(self, path: str) -> str:
        return self.get_bytes(path).decode()

    def get_bytes(self, path: str) -> bytes:
        return self._call("GET", f"{path}/", None, read=lambda reply: reply.read())

    def get_all(self, path: str, **filters: Any) -> Iterator[Any]:
        query = urlencode(filters)
        while True:
            page = self._call("GET", f"{path}/?{query}", None)
            yield from page["results"]
            if not (query := urlsplit(page["next"] or "").query):
                return

    def post(self, path: str, **body: Any) -> Any:
        return self._send("POST", path, body)

    def patch(self, path: str, **body: Any) -> Any:
        return self._send("PATCH", path, body)

    def delete(self, path: str) -> None:
        self._call("DELETE", f"{path}/", None)

    def _send(self, method: str, path: str, body: dict[str, Any]) -> Any:
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        if len(content) > MAX_REQUEST_BYTES:
            raise Problem(
                "too_large", "That is over the limit of 32 MiB for a request. Shorten it."
            )
        return self._call(method, f"{path}/", content)

    def sign_in_link(self, *, onward: str = "") -> str:
        link = self.post("sign-in-links")["url"]
        return f"{link}?{urlencode({'next': urlsplit(onward).path}, safe='/')}" if onward else link

    def _call(
        self, method: str, path: str, content: bytes | None, read: Callable[[Any], Any] = json.load
    ) -> Any:
        headers = {"Content-Type": "application/json"}
        request = Request(f"{self.url}/api/v1/{path}", content, headers, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {self.key}")
        opener = build_opener(ProxyHandler({} if self.is_local else None))
        try:
            with _open_patiently(opener, request) as reply:
                return None if reply.status == 204 else read(reply)
        except HTTPError as error:
            raise self._problem_in(error) from None
        except (OSError, HTTPException, ValueError) as error:
            said = one_line(str(getattr(error, "reason", error)))
            advice = "Check RENSEI_URL." if names_another_host() else "Start it with `rensei up`."
            raise Unreachable(f"Rensei is not answering at {self.url} ({said}). {advice}") from None

    def _problem_in(self, reply: HTTPError) -> Problem:
        with suppress(OSError, HTTPException, ValueError, KeyError, TypeError):
            body = json.load(reply)
            if reply.code == 503:
                return Unreachable(body["message"])
            return Answered(body)
        return Problem("server_error", f"{self.url} answered {reply.code}. See its logs/web.log.")
