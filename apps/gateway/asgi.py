"""The gateway. It forwards each provider's own format as it arrives, and translates nothing."""

import asyncio
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Send

from apps.core.errors import Invalid, Problem
from apps.core.tenancy import tenant
from apps.core.text import one_line
from apps.core.threads import in_thread
from apps.core.watching import concerning
from apps.gateway import services, upstream
from apps.gateway.batching import Batched
from apps.gateway.meter import Meter
from apps.gateway.selectors import Standing, standings_of
from apps.gateway.services import AdmittedCall, Hold
from apps.profiles.faults import redactor_of
from apps.profiles.models import Fault
from apps.runner.protocol import AGENT_ROUTES, FROM_PROVIDER_HEADER
from apps.sessions.asgi import door, error_reply
from apps.sessions.selectors import SessionOver, presented_token

if TYPE_CHECKING:
    import aiohttp

ROUTE = f"{AGENT_ROUTES}/model"
_PASSED_BACK = ("content-type", "retry-after")

_standings = Batched(standings_of)


@door
async def application(request: Request, send: Send) -> None:
    """A call that is held, or that meets a rate limit, comes round to be admitted afresh."""
    await request.body()
    began = time.monotonic()
    while standing := await _standings.get(presented_token(request.headers)):
        with tenant(standing.session.org_id), concerning(session_id=standing.session.id):
            call = await _admit(standing, request, held_seconds=time.monotonic() - began)
            if isinstance(call, Hold):
                await asyncio.sleep(call.seconds)
            elif await _forward(call, request, send):
                return
        if await request.is_disconnected():
            return
    raise SessionOver


async def _admit(
    standing: Standing, request: Request, *, held_seconds: float
) -> AdmittedCall | Hold:
    if request.method != "POST":
        raise Invalid("invalid", "The gateway takes POST only.")
    path, body = request.scope["path"].removeprefix(ROUTE), await request.body()
    try:
        return services.admit_call(standing, path=path, body=body, held_seconds=held_seconds)
    except Problem as problem:
        await in_thread(services.turn_away, standing, problem)
        raise


async def _forward(call: AdmittedCall, request: Request, send: Send) -> bool:
    """Returns whether the agent has had its answer."""
    import aiohttp

    try:
        reply = await upstream.post(call, request.headers)
        complaint = await upstream.complaint_in(reply) if reply.status >= 300 else None
    except (aiohttp.ClientError, TimeoutError) as error:
        said = one_line(str(error))
        message = await in_thread(services.record_fault, call, Fault.UNAVAILABLE, said)
        answer: Response = error_reply(Fault.UNAVAILABLE, message, 502)
        answer.headers.update(_headers_back({}))
    else:
        if complaint is None:
            await _pass_reply(call, reply, send)
            return True
        await in_thread(services.record_complaint, call, complaint)
        if complaint.fault is Fault.RATE_LIMITED:
            return False
        text = redactor_of(call.key)(complaint.body.decode(errors="replace"))
        answer = Response(text, complaint.status, _headers_back(complaint.headers))
    await answer(request.scope, request.receive, send)
    return True


def _headers_back(given: Mapping[str, str]) -> dict[str, str]:
    passed = {name: given[name] for name in _PASSED_BACK if name in given}
    return {**passed, FROM_PROVIDER_HEADER: "1"}


async def _pass_reply(call: AdmittedCall, reply: "aiohttp.ClientResponse", send: Send) -> None:
    import aiohttp

    streamed = reply.content_type == "text/event-stream"
    wire, cut_by = call.spender.access.wire, ""
    meter = Meter(wire, streamed=streamed, request_bytes=len(call.outgoing.body))
    headers = [
        (name.encode(), text.encode()) for name, text in _headers_back(reply.headers).items()
    ]
    try:
        async with reply:
            await send({"type": "http.response.start", "status": reply.status, "headers": headers})
            async for chunk in reply.content.iter_any():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
                meter.feed(chunk)
    except (aiohttp.ClientError, TimeoutError):
        cut_by = "its reply was cut short"
    finally:
        # Before the reply ends, so that the agent's next call meets a budget that knows of it.
        await in_thread(services.record_reply, call, meter, cut_by=cut_by)
    if not cut_by:  # Left unended, half a reply cannot pass for a whole one.
        await send({"type": "http.response.body"})
