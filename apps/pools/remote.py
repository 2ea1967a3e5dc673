"""Calling the API of a Docker engine or a Kubernetes cluster."""

import ssl
from collections.abc import Collection
from typing import Any

import httpx

from apps.core.errors import Unavailable
from apps.core.text import one_line

_TIMEOUT = httpx.Timeout(30, connect=5)


def trusting(ca_certificate: str) -> ssl.SSLContext:
    """With none, the system's authorities."""
    return ssl.create_default_context(cadata=ca_certificate or None)


class Remote(httpx.Client):
    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(timeout=_TIMEOUT, trust_env=False, **options)
        self.name = name

    def call(
        self,
        method: str,
        path: str,
        *,
        or_else: Collection[int] = (),
        failure: type[Exception] = Unavailable,
        **request: Any,
    ) -> httpx.Response:
        """A reply that is a success, or has a status of `or_else`. Any other raises `failure`."""
        try:
            reply = self.request(method, path, **request)
        except httpx.HTTPError as error:
            cause = one_line(str(error) or type(error).__name__)
            advice = "Check that it runs, and the pool's options."
            raise Unavailable(f"{self.name} does not answer ({cause}). {advice}") from None
        if reply.is_success or reply.status_code in or_else:
            return reply
        raise failure(f"{self.name} answered {reply.status_code}: {_complaint_in(reply)}")

    def read(self, reply: httpx.Response, *path: str) -> Any:
        """One field of a reply's JSON."""
        try:
            value = reply.json()
            for name in path:
                value = value[name]
        except (ValueError, LookupError, TypeError):
            said = f"{self.name} answered without {'.'.join(path)}."
            raise Unavailable(f"{said} Check the pool's address.") from None
        return value


def _complaint_in(reply: httpx.Response) -> str:
    try:
        return one_line(str(reply.json()["message"]), 400)
    except (ValueError, LookupError, TypeError):
        return one_line(reply.text)
