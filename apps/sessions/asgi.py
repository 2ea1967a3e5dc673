"""What the doors that bypass Django's request cycle share: the caller, and errors as JSON."""

from collections.abc import Awaitable, Callable

from django.db import OperationalError
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from apps.core.errors import Problem
from apps.core.tenancy import tenant
from apps.core.threads import in_thread
from apps.sessions import selectors
from apps.sessions.models import Session
from apps.sessions.services import SessionOver


def for_agents(door: Callable[[Session, Request, Send], Awaitable[None]]) -> ASGIApp:
    """Let only a running session's agent through, and serve it inside its org."""

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            token = selectors.presented_token(request.headers)
            session = await in_thread(selectors.session_of_agent, token)
            if session is None or session.ended_at:
                raise SessionOver
            with tenant(session.org_id):
                await door(session, request, send)
        except Problem as problem:
            # Model clients look for the message under `error`.
            body = {
                **problem.as_json(),
                "error": {"type": problem.code, "message": problem.message},
            }
            await JSONResponse(body, problem.status)(scope, receive, send)
        except OperationalError:  # The runner holds the call and tries again.
            await JSONResponse({"code": "unavailable"}, 503)(scope, receive, send)

    return application
