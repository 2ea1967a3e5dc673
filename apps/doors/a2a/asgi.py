"""The A2A doors. Only the platform's own agent card is shown without a credential."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Send

from apps.core.tenancy import tenant
from apps.doors.a2a.address import Address
from apps.doors.entry import caller_at, on_first_use
from apps.sessions.asgi import door

_SERVER = "apps.doors.a2a.server"


def serves(path: str) -> bool:
    return Address.of(path) is not None


@door
async def application(request: Request, send: Send) -> None:
    address = Address.of(request.scope["path"])
    assert address is not None
    method = "GET" if address.is_agent_card else "POST"
    if request.method != method:
        refusal = Response(status_code=405, headers={"Allow": method})
        await refusal(request.scope, request.receive, send)
    elif address.is_public:
        server = await on_first_use(_SERVER)
        await server.public_card(address, request)(request.scope, request.receive, send)
    else:
        caller = await caller_at(request)
        server = await on_first_use(_SERVER)
        with tenant(caller.agent.org_id):
            reply = await server.answer(caller, address, request)
            await reply(request.scope, request.receive, send)
