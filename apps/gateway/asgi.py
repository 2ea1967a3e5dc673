"""The gateway. It forwards each provider's own format as it arrives, and translates nothing."""

from functools import cache
from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Send

from apps.core.errors import Invalid
from apps.core.text import one_line
from apps.core.threads import in_thread
from apps.gateway import services
from apps.gateway.meter import Meter
from apps.gateway.services import AdmittedCall
from apps.profiles import faults, metering
from apps.profiles.models import Fault
from apps.profiles.providers import auth_headers
from apps.runner.protocol import AGENT_ROUTES, FROM_PROVIDER_HEADER
from apps.runner.redaction import Redactor
from apps.sessions.asgi import for_agents
from apps.sessions.models import Session

if TYPE_CHECKING:
    import aiohttp

ROUTE = f"{AGENT_ROUTES}/model"
_PASSED_OUT = ("accept", "anthropic-beta", "anthropic-version", "openai-beta")
_PASSED_BACK = ("content-type", "retry-after")
_MAX_ERROR_BYTES = 65536


@cache
def _client() -> "aiohttp.ClientSession":
    import aiohttp  # Slow to load, so not before the first model call.

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(sock_connect=15, sock_read=600),
        trust_env=True,
    )


@for_agents
async def application(session: Session, request: Request, send: Send) -> None:
    import aiohttp

    if request.method != "POST":
        raise Invalid("invalid", "The gateway takes POST only.")
    path, body = request.scope["path"].removeprefix(ROUTE), await request.body()
    call = await in_thread(services.admit_call, actor=session, path=path, body=body)
    headers = {
        "content-type": "application/json",
        **auth_headers(call.access.wire, call.key),
        **{name: request.headers[name] for name in _PASSED_OUT if name in request.headers},
    }
    try:
        reply = await _client().post(
            call.outgoing.url, data=call.outgoing.body, headers=headers, allow_redirects=False
        )
    except (aiohttp.ClientError, TimeoutError) as error:
        said = one_line(str(error))
        message = await in_thread(
            services.record_fault, session, call.access, Fault.UNAVAILABLE, said
        )
        failure = JSONResponse({"error": {"message": message}}, 502, {FROM_PROVIDER_HEADER: "1"})
        await failure(request.scope, request.receive, send)
        return
    async with reply:
        if reply.status < 300:
            await _pass_reply(session, call, reply, send)
        else:
            await (await _error_reply(session, call, reply))(request.scope, request.receive, send)


def _headers_of(reply: "aiohttp.ClientResponse") -> dict[str, str]:
    passed = {name: reply.headers[name] for name in _PASSED_BACK if name in reply.headers}
    return {**passed, FROM_PROVIDER_HEADER: "1"}


async def _pass_reply(
    session: Session, call: AdmittedCall, reply: "aiohttp.ClientResponse", send: Send
) -> None:
    streamed = reply.content_type == "text/event-stream"
    meter = Meter(call.access.wire, streamed=streamed, request_bytes=len(call.outgoing.body))
    headers = [(name.encode(), value.encode()) for name, value in _headers_of(reply).items()]
    await send({"type": "http.response.start", "status": reply.status, "headers": headers})
    try:
        async for chunk in reply.content.iter_any():
            meter.feed(chunk)
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
    finally:
        # Before the reply ends, so that the agent's next call meets a budget that knows of it.
        await in_thread(
            lambda: metering.record_usage(session.budget_id, session.id, call.access, meter.usage())
        )
    await send({"type": "http.response.body"})


async def _error_reply(
    session: Session, call: AdmittedCall, reply: "aiohttp.ClientResponse"
) -> Response:
    body = b""
    while len(body) < _MAX_ERROR_BYTES and (chunk := await reply.content.readany()):
        body += chunk
    fault = faults.classify(reply.status, body)
    said = faults.provider_message(body, key=call.key)
    await in_thread(services.record_fault, session, call.access, fault, said)
    text = Redactor([call.key])(body.decode(errors="replace"))
    return Response(text, reply.status, _headers_of(reply))
