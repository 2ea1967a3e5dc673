"""HTTP to an outside agent: each connection ruled on and guarded, and each reply bounded."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import httpcore
import httpx

from apps.runner.addresses import Address, Refused
from apps.runner.protocol import OutsideAgent, ToolCall
from apps.runner.stage import Stage

MAX_REPLY_BYTES = 8 * 2**20
_TIMEOUT_SECONDS = 30
_KEEP_OPEN_SECONDS = 4
"""Longer than the pause between polls, so that each needs no ruling of its own."""


class Barred(Exception):
    """The policy or the address guard said no. The message names the remedy."""


class Unusable(Exception):
    """The agent answered, and asking again would not help. The message names the remedy."""


def client_for(agent: OutsideAgent, stage: Stage) -> httpx.AsyncClient:
    return httpx.AsyncClient(
        transport=_Transport(agent, stage),
        headers={"Accept-Encoding": "identity"},
        timeout=_TIMEOUT_SECONDS,
        follow_redirects=False,
        trust_env=False,
    )


class _Dialler(httpcore.AsyncNetworkBackend):
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._allowed: set[str] = set()

    async def connect_tcp(
        self, host: str, port: int, timeout: float | None = None, *_: Any, **__: Any
    ) -> httpcore.AsyncNetworkStream:
        *others, last = await asyncio.to_thread(self._addresses_for, host, port)
        network = httpcore.AnyIOBackend()
        for address in others:
            with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return await network.connect_tcp(str(address), port, timeout)
        return await network.connect_tcp(str(last), port, timeout)

    def _addresses_for(self, host: str, port: int) -> list[Address]:
        self._require_allowed(f"{host}:{port}")
        try:
            return self._stage.door.guard.addresses_for(host, port)
        except Refused as refusal:
            raise Barred(str(refusal)) from None
        except OSError as error:
            raise httpcore.ConnectError(f"{host}: {error}") from None

    def _require_allowed(self, address: str) -> None:
        """A stopped session is denied everything, yet has its task to cancel."""
        if self._stage.spool.stop_requested and address in self._allowed:
            return
        if objection := self._stage.platform.objection_to(ToolCall("net.connect", address)):
            advice = "The environment's hosts must list it, and the org's policy allow it."
            raise Barred(f"The outside agent at {address} may not be called. {objection} {advice}")
        self._allowed.add(address)


class _Transport(httpx.AsyncHTTPTransport):
    def __init__(self, agent: OutsideAgent, stage: Stage) -> None:
        # httpx has no argument for a network backend, so its pool is made here.
        self._pool = httpcore.AsyncConnectionPool(
            ssl_context=ssl.create_default_context(),
            keepalive_expiry=_KEEP_OPEN_SECONDS,
            network_backend=_Dialler(stage),
        )
        self._token, self._home = agent.token, _origin_of(httpx.URL(agent.url))

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        origin = _origin_of(request.url)
        if self._token and origin == self._home:
            request.headers["Authorization"] = f"Bearer {self._token}"
        reply = await super().handle_async_request(request)
        if complaint := self._complaint_about(reply, origin):
            await reply.aclose()
            raise Unusable(f"The outside agent at {origin} {complaint}")
        assert isinstance(reply.stream, httpx.AsyncByteStream)
        reply.stream = _Bounded(reply.stream)
        return reply

    def _complaint_about(self, reply: httpx.Response, origin: str) -> str:
        status = f"HTTP {reply.status_code}"
        if reply.is_redirect:
            return f"redirects ({status}), which is not followed. Give the card its final URL."
        if reply.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            if origin != self._home:
                advice = f"A token goes only to {self._home}, whose agent card points there."
            elif self._token:
                advice = "Correct the secret that the card names in a2a_secret_name."
            else:
                advice = "Store its token as a secret, and name that in the card's a2a_secret_name."
            return f"refused the call ({status}). {advice}"
        if reply.headers.get("Content-Encoding", "identity").lower() != "identity":
            return "compressed its reply unasked. Have it honour Accept-Encoding."
        return ""


def _origin_of(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


class _Bounded(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        room = MAX_REPLY_BYTES
        async for chunk in self._stream:
            if (room := room - len(chunk)) < 0:
                limit = f"{MAX_REPLY_BYTES // 2**20} MiB"
                raise Unusable(f"The outside agent's reply is over {limit}. Ask it for less.")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
