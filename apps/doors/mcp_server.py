"""The MCP server, on the official SDK. It keeps no state, so any web process can answer."""

from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.types import Send

from apps.core.agent_tools import agent_tools
from apps.core.errors import Problem
from apps.core.threads import in_thread
from apps.doors import services
from apps.runner.protocol import PLATFORM_SERVER
from apps.sessions.models import Session


async def serve(session: Session, request: Request, send: Send) -> None:
    """Answer one request, from a server that knows only this caller."""

    async def list_tools(context: ServerRequestContext[Any], params: Any) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=name,
                description=agent_tools[name].description,
                input_schema=agent_tools[name].arguments.model_json_schema(),
            )
            for name in await in_thread(services.tools_of, session)
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            result = await in_thread(
                services.call_tool, session, params.name, params.arguments or {}
            )
        except Problem as problem:
            return types.CallToolResult(content=[_text(problem.message)], is_error=True)
        return types.CallToolResult(
            content=[_text(result.model_dump_json())],
            structured_content=result.model_dump(mode="json"),
        )

    server = Server(PLATFORM_SERVER, on_list_tools=list_tools, on_call_tool=call_tool)
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    async with manager.run():
        await manager.handle_request(request.scope, request.receive, send)


def _text(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=text)
