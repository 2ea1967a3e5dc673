"""The platform's side of the runner protocol, and the rulings that an agent asks for."""

import json
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import wraps
from typing import Any, TypeVar

import pydantic
from django.db import OperationalError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt

from apps.core.errors import Forbidden, Invalid, Problem
from apps.core.tenancy import tenant
from apps.core.unit import record_refusal
from apps.core.validation import adapter_for, describe
from apps.runner.protocol import Heartbeat, Report, ToolCall
from apps.sessions import selectors, services
from apps.sessions.ending import accept_report
from apps.sessions.models import Ruling, Session

T = TypeVar("T")
SessionView = Callable[[HttpRequest, Session], dict[str, Any]]


def _called_by(
    find: Callable[[str], Session | None],
) -> Callable[[SessionView], Callable[..., JsonResponse]]:
    def decorate(view: SessionView) -> Callable[..., JsonResponse]:
        @csrf_exempt
        @wraps(view)
        def authenticated(request: HttpRequest) -> JsonResponse:
            try:
                session = find(selectors.presented_token(request.headers))
                if session is None or session.ended_at:
                    raise services.SessionOver
                with tenant(session.org_id):
                    return JsonResponse(view(request, session))
            except Problem as problem:
                return JsonResponse(problem.as_json(), status=problem.status)
            except OperationalError:  # The runner holds the call and tries again.
                return JsonResponse({"code": "unavailable"}, status=503)

        return authenticated

    return decorate


by_runner = _called_by(selectors.session_of_runner)
by_agent = _called_by(selectors.session_of_agent)


def _parsed(request: HttpRequest, shape: type[T]) -> T:
    try:
        return adapter_for(shape).validate_python(json.loads(request.body))
    except pydantic.ValidationError as error:
        raise Invalid("invalid", describe(error)) from None
    except (ValueError, RecursionError):
        raise Invalid("invalid", "The body is not JSON.") from None


def _answer(ruling: Ruling) -> dict[str, Any]:
    return {"allowed": ruling.allowed, "reason": ruling.reason}


@by_runner
def sync(request: HttpRequest, session: Session) -> dict[str, Any]:
    return asdict(services.sync(session.id, _parsed(request, Heartbeat)))


@by_runner
def runner_ruling(request: HttpRequest, session: Session) -> dict[str, Any]:
    """Only the runner knows whether set-up is under way, so only it may say so."""
    call = _parsed(request, ToolCall)
    if call.tool == "setup":
        return _answer(services.rule(session.id, replace(call, tool=""), during_setup=True))
    return _answer(services.rule(session.id, call))


@by_runner
def bundle(request: HttpRequest, session: Session) -> dict[str, Any]:
    with tempfile.TemporaryFile(buffering=0) as file:  # Unbuffered, since git reads on from us.
        shutil.copyfileobj(request, file)
        file.seek(0)
        services.accept_delivery(session, file)
    return {}


@by_runner
def report(request: HttpRequest, session: Session) -> dict[str, Any]:
    accept_report(session.id, _parsed(request, Report))
    return {}


@by_agent
def agent_ruling(request: HttpRequest, session: Session) -> dict[str, Any]:
    return _answer(services.rule(session.id, _parsed(request, ToolCall)))


def refuse_agent(session: Session, request: HttpRequest) -> Forbidden:
    """An agent's token on any route that is not an agent's. The attempt goes on the chain."""
    refusal = Forbidden(
        "agent_token",
        "A session's token is good for rulings, model calls and MCP only. A person signs off.",
    )
    with tenant(session.org_id):
        record_refusal(session, services.redact(f"{request.method} {request.path}")[:200], refusal)
    return refusal


@by_agent
def anything_else(request: HttpRequest, session: Session) -> dict[str, Any]:
    raise refuse_agent(session, request)
