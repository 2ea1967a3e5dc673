"""What runners and agents call, outside Django's request cycle, which costs more than a ruling."""

import asyncio
from collections.abc import Awaitable, Callable

from django.db import OperationalError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from apps.core.errors import DatabaseAway, Problem, Unavailable
from apps.core.threads import in_thread
from apps.sessions import calls
from apps.sessions.asks import patiently
from apps.sessions.selectors import presented_token, request_key

_STOPPING = Unavailable("Rensei is stopping. Call again once it is back.", code="unavailable")


def error_reply(code: str, message: str, status: int) -> JSONResponse:
    """In our own shape, and in the one where every model client looks."""
    theirs = {"type": "error", "error": {"type": code, "message": message}}
    return JSONResponse({"code": code, "message": message, **theirs}, status)


def _reply_to(problem: Problem) -> JSONResponse:
    reply = error_reply(problem.code, problem.message, problem.status)
    reply.headers.update(problem.headers)
    return reply


def door(serve: Callable[[Request, Send], Awaitable[None]]) -> ASGIApp:
    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        has_replied = False

        async def reply(message: Message) -> None:
            nonlocal has_replied
            has_replied = True
            await send(message)

        try:
            await serve(Request(scope, receive), reply)
        except asyncio.CancelledError:  # This is how uvicorn ends a long poll as it stops.
            if has_replied:
                raise
            await _reply_to(_STOPPING)(scope, receive, send)
        except Problem as problem:
            await _reply_to(problem)(scope, receive, send)
        except OperationalError:  # The runner holds the call and tries again.
            await _reply_to(DatabaseAway())(scope, receive, send)
        except (ClientDisconnect, ConnectionAbortedError):
            pass

    return application


@door
async def application(request: Request, send: Send) -> None:
    token, body = presented_token(request.headers), await request.body()
    answer = await in_thread(calls.answer, request.scope["path"], token, body)
    await JSONResponse(answer)(request.scope, request.receive, send)


@door
async def rulings(request: Request, send: Send) -> None:
    token, body = presented_token(request.headers), await request.body()
    path, key = request.scope["path"], request_key(request.headers)
    answer = await patiently(
        calls.ruling, path, token, body, key, abandoned=request.is_disconnected
    )
    await JSONResponse(answer)(request.scope, request.receive, send)
