"""The routes of runners and agents that need no haste."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from django.db import OperationalError
from django.http import HttpRequest, HttpResponseBase, JsonResponse, StreamingHttpResponse
from django.views.decorators.csrf import csrf_exempt

from apps.core.errors import DatabaseAway, Forbidden, Problem
from apps.core.tenancy import tenant
from apps.core.unit import record_refusal
from apps.core.validation import parsed
from apps.repos.mirror import Mirror
from apps.repos.packs import write_pack
from apps.runner.protocol import Wants
from apps.sessions import salvage, selectors, services
from apps.sessions.delivery import accept_delivery
from apps.sessions.models import Session

_CHUNK = 2**20


def _for_runners(
    view: Callable[[HttpRequest, str], HttpResponseBase],
) -> Callable[[HttpRequest], HttpResponseBase]:
    @csrf_exempt
    def answer(request: HttpRequest) -> HttpResponseBase:
        try:
            return view(request, selectors.presented_token(request.headers))
        except Problem as problem:
            return JsonResponse(problem.as_json(), status=problem.status)
        except OperationalError:  # The runner holds the call and tries again.
            return JsonResponse(DatabaseAway().as_json(), status=DatabaseAway.status)

    return answer


@contextmanager
def _uploaded(request: HttpRequest) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile(buffering=0) as file:  # Git reads on from where we stop.
        shutil.copyfileobj(request, file)
        file.seek(0)
        yield file


@_for_runners
def bundle(request: HttpRequest, token: str) -> JsonResponse:
    org_id, session_id = selectors.owner_of(token, "runner")
    with tenant(org_id), _uploaded(request) as file:
        return JsonResponse({"unruled": accept_delivery(session_id, file)})


@_for_runners
def salvaged(request: HttpRequest, token: str) -> JsonResponse:
    org_id, area_id = salvage.owner_of_salvage(token)
    with tenant(org_id):
        if request.method == "PUT":
            with _uploaded(request) as file:
                salvage.accept_salvage(area_id, file)
        else:
            problem = parsed(request.body, dict[str, str]).get("problem", "")
            salvage.accept_no_salvage(area_id, problem=problem)
    return JsonResponse({})


@_for_runners
def objects(request: HttpRequest, token: str) -> StreamingHttpResponse:
    org_id, session_id = selectors.owner_of(token, "runner")
    with tenant(org_id):
        if (session := Session.objects.filter(id=session_id, ended_at=None).first()) is None:
            raise selectors.SessionOver
        mirror = Mirror(session.repository)
    with ExitStack() as unless_sent:
        file = unless_sent.enter_context(tempfile.TemporaryFile())
        write_pack(mirror, parsed(request.body, Wants), file)
        unless_sent.pop_all()
    return StreamingHttpResponse(_chunks_of(file), headers={"Content-Length": file.tell()})


async def _chunks_of(file: IO[bytes]) -> AsyncIterator[bytes]:
    """Under ASGI, Django would read all of a plain iterator into memory."""
    with file:
        file.seek(0)
        while chunk := await asyncio.to_thread(file.read, _CHUNK):
            yield chunk


def refuse_agent(session: Session, request: HttpRequest) -> Forbidden:
    """An agent's token on any route that is not an agent's. The attempt goes on the chain."""
    refusal = Forbidden(
        "agent_token",
        "A session's token is good for rulings, model calls and MCP only. A person signs off.",
    )
    with tenant(session.org_id):
        record_refusal(session, services.redact(f"{request.method} {request.path}")[:200], refusal)
    return refusal


@csrf_exempt
def anything_else(request: HttpRequest) -> JsonResponse:
    session = selectors.session_of_agent(selectors.presented_token(request.headers))
    problem = refuse_agent(session, request) if session else selectors.SessionOver()
    return JsonResponse(problem.as_json(), status=problem.status)
