"""The two MCP doors. They differ only in how they know their caller."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Send

from apps.core.tenancy import tenant
from apps.doors.entry import caller_at, on_first_use
from apps.runner.protocol import AGENT_ROUTES
from apps.sessions.asgi import door

ROUTES = ("/mcp", f"{AGENT_ROUTES}/mcp")


@door
async def application(request: Request, send: Send) -> None:
    caller = await caller_at(request)
    if request.method != "POST":  # A stateless server has no stream to listen to.
        await Response(status_code=405, headers={"Allow": "POST"})(
            request.scope, request.receive, send
        )
        return
    server = await on_first_use("apps.doors.mcp_server")
    with tenant(caller.agent.org_id):
        await server.serve(caller, request, send)
