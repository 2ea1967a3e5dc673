"""The per-session MCP door."""

import asyncio
from importlib import import_module

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Send

from apps.runner.protocol import AGENT_ROUTES
from apps.sessions.asgi import for_agents
from apps.sessions.models import Session

ROUTE = f"{AGENT_ROUTES}/mcp"


@for_agents
async def application(session: Session, request: Request, send: Send) -> None:
    if request.method != "POST":  # A stateless server has no stream to listen to.
        await Response(status_code=405, headers={"Allow": "POST"})(
            request.scope, request.receive, send
        )
        return
    # The SDK takes a second or two to load, which would otherwise delay every `rensei up`.
    server = await asyncio.to_thread(import_module, "apps.doors.mcp_server")
    await server.serve(session, request, send)
