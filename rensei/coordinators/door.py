"""Calling Rensei with a spawn key. Cancelling a call hangs up, which ends its long poll."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache
from typing import IO, Any

import httpx

from apps.core.errors import Problem, Unavailable
from apps.core.text import one_line
from apps.runner.protocol import LONGEST_WAIT_SECONDS
from rensei.coordinators.connection import Connection

Json = dict[str, Any]

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_ACCEPT = "application/json, text/event-stream"
_LAPSED = (
    "Rensei does not take this spawn key: it may have expired or been revoked. "
    "Run `rensei coordinator setup` again, and restart the coordinator."
)


class Door:
    def __init__(self, connect: Callable[[], Connection]) -> None:
        """The key is read at the first call, so that a lost one is an error like any other."""
        self._connect = cache(connect)

    async def mail(self, **asked: Any) -> Json:
        seconds = asked.get("wait_seconds", 0) + 30
        return await self._answer("/coordinator/v1/mail", asked, seconds=seconds)

    async def relay(self, request: Json) -> Json:
        """One MCP request, and its response."""
        seconds = LONGEST_WAIT_SECONDS + 30 if request["method"] == "tools/call" else 20
        return await self._answer("/mcp", request, seconds=seconds)

    async def call_tool(self, name: str, **arguments: Any) -> Json:
        call = {"method": "tools/call", "params": {"name": name, "arguments": arguments}}
        result = (await self.relay({"jsonrpc": "2.0", "id": 1, **call}))["result"]
        content = result["structuredContent"]
        if result.get("isError"):
            raise Problem(content["code"], content["message"])
        return content

    async def download_bundle(self, agent: str, file: IO[bytes]) -> None:
        async with self._post("/coordinator/v1/bundle", {"agent": agent}, seconds=600) as reply:
            async for chunk in reply.aiter_bytes():
                file.write(chunk)
        file.flush()

    async def _answer(self, route: str, body: Json, *, seconds: int) -> Json:
        async with self._post(route, body, seconds=seconds) as reply:
            await reply.aread()
            return reply.json()

    @asynccontextmanager
    async def _post(self, route: str, body: Json, *, seconds: int) -> AsyncIterator[httpx.Response]:
        connection = self._connect()
        headers = {"Authorization": f"Bearer {connection.key}", "Accept": _ACCEPT}
        try:
            url, timeout = httpx.URL(connection.url + route), httpx.Timeout(seconds, connect=10)
            async with (
                httpx.AsyncClient(timeout=timeout, trust_env=url.host not in _LOOPBACK) as client,
                client.stream("POST", url, json=body, headers=headers) as reply,
            ):
                if not reply.is_success:
                    await reply.aread()
                    raise self._problem_in(reply)
                yield reply
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            raise self._away(str(error) or type(error).__name__) from None

    def _problem_in(self, reply: httpx.Response) -> Problem:
        with suppress(ValueError, KeyError, TypeError):
            if reply.is_client_error:
                said = (body := reply.json()).get("error", body)["message"]
                code = body.get("code", "invalid")
                return Problem(code, _LAPSED if code == "bad_spawn_key" else said)
        return self._away(f"status {reply.status_code}")

    def _away(self, said: str) -> Unavailable:
        advice = "Check that it runs there, or start it with `rensei up`."
        message = f"Rensei is not answering at {self._connect().url} ({one_line(said)}). {advice}"
        return Unavailable(message, code="unreachable")
