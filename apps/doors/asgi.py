"""The per-session MCP door."""

import asyncio
from importlib import import_module

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Send

from apps.core.tenancy import tenant
from apps.core.threads import in_thread
from apps.runner.protocol import AGENT_ROUTES
from apps.sessions.asgi import door
from apps.sessions.selectors import SessionOver, presented_token, session_of_agent

ROUTE = f"{AGENT_ROUTES}/mcp"


@door
async def application(request: Request, send: Send) -> None:
    session = await in_thread(session_of_agent, presented_token(request.headers))
    if session is None or session.ended_at:
        raise SessionOver
    if request.method != "POST":  # A stateless server has no stream to listen to.
        await Response(status_code=405, headers={"Allow": "POST"})(
            request.scope, request.receive, send
        )
        return
    # The SDK takes a second or two to load, which would otherwise delay every `rensei up`.
    server = await asyncio.to_thread(import_module, "apps.doors.mcp_server")
    with tenant(session.org_id):
        await server.serve(session, request, send)
