"""What daemons call. A poll is long, so it is served outside Django's request cycle."""

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Send

from apps.core.threads import in_thread
from apps.core.validation import parsed
from apps.pools import machines, polls
from apps.pools.protocol import DAEMON_ROUTES, Enrolment, Standing
from apps.sessions.asgi import door
from apps.sessions.selectors import presented_token


@door
async def _enrol(request: Request, send: Send) -> None:
    invited = await in_thread(machines.machine_invited_by, presented_token(request.headers))
    machine = await in_thread(machines.enrol, invited, parsed(await request.body(), Enrolment))
    await JSONResponse({"name": machine.name})(request.scope, request.receive, send)


@door
async def _poll(request: Request, send: Send) -> None:
    machine = await in_thread(polls.machine_with, presented_token(request.headers))
    wait = await in_thread(polls.poll, machine, parsed(await request.body(), Standing))
    instructions = await wait.outcome(abandoned=request.is_disconnected)
    await JSONResponse(instructions.model_dump(mode="json"))(request.scope, request.receive, send)


ROUTES = {f"{DAEMON_ROUTES}/enrol": _enrol, f"{DAEMON_ROUTES}/poll": _poll}
