"""The MCP server, on the official SDK. It keeps no state, so any web process can answer."""

import json
from functools import cache
from http import HTTPStatus
from typing import Any

from django.db import OperationalError
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import BaseModel
from starlette.requests import Request
from starlette.types import Message, Send

from apps.core.agent_tools import agent_tools
from apps.core.errors import DatabaseAway, Problem
from apps.core.wakeups import Wait
from apps.doors import services
from apps.doors.work_tree import Errand, tools_offered_to
from apps.runner.protocol import BRANCH_HEADER, ERRAND_HEADER, PLATFORM_SERVER
from apps.runner.tools.registry import WORK_TREE_TOOLS
from apps.sessions.asks import patiently
from apps.swarm.callers import Caller
from apps.swarm.results import Receipt

_HUNG_UP = Problem("abandoned", "Nobody is waiting for this answer.")


class _Visit:
    """One request, answered by a server that knows only this caller."""

    def __init__(self, caller: Caller, request: Request, send: Send) -> None:
        self._caller = caller
        self._request = request
        self._send = send
        self._for_the_runner: list[tuple[bytes, bytes]] = []
        self._lost_the_database = False

    async def list_tools(self, context: ServerRequestContext[Any], _: Any) -> types.ListToolsResult:
        names = [*self._caller.tools, *tools_offered_to(self._caller)]
        return types.ListToolsResult(tools=list(map(_described, names)))

    async def call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            result = await self._result_of(params.name, params.arguments or {})
        except Problem as problem:
            return _reply(problem.as_json(), is_error=True)
        except OperationalError:
            self._lost_the_database = True
            return _reply(DatabaseAway().as_json(), is_error=True)
        except ConnectionAbortedError:
            return _reply(_HUNG_UP.as_json(), is_error=True)
        if isinstance(result, Errand):
            self._for_the_runner.append((ERRAND_HEADER.encode(), result.tool.encode()))
            return _reply(result.model_dump(), is_error=True)
        if isinstance(result, Receipt) and (work := result.collected) and self._caller.session:
            order = f"{work.branch} {work.commit}"
            self._for_the_runner.append((BRANCH_HEADER.encode(), order.encode()))
        return _reply(result.model_dump(mode="json"))

    async def _result_of(self, name: str, arguments: dict[str, Any]) -> BaseModel:
        gone = self._request.is_disconnected
        result = await patiently(services.call_tool, self._caller, name, arguments, abandoned=gone)
        if isinstance(result, Wait):
            return await result.outcome(abandoned=gone)
        return result

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], *self._for_the_runner]
            if self._lost_the_database and self._caller.session:
                # The runner repeats the call under one key. The agent's repeat could double it.
                message["status"] = HTTPStatus.SERVICE_UNAVAILABLE.value
        await self._send(message)


async def serve(caller: Caller, request: Request, send: Send) -> None:
    visit = _Visit(caller, request, send)
    server = Server(PLATFORM_SERVER, on_list_tools=visit.list_tools, on_call_tool=visit.call_tool)
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    async with manager.run():
        await manager.handle_request(request.scope, request.receive, visit.send)


@cache
def _described(name: str) -> types.Tool:
    """With no output schema, since some clients would hold a typed refusal to it too."""
    if local := WORK_TREE_TOOLS.get(name):
        schema = local.parameters()
        return types.Tool(name=name, description=local.description(), input_schema=schema)
    tool = agent_tools[name]
    schema = tool.arguments.model_json_schema()
    return types.Tool(name=name, description=tool.description, input_schema=schema)


def _reply(content: dict[str, Any], *, is_error: bool = False) -> types.CallToolResult:
    text = types.TextContent(type="text", text=json.dumps(content, ensure_ascii=False))
    return types.CallToolResult(content=[text], structured_content=content, is_error=is_error)
