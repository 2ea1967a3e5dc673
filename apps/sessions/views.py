"""The routes of runners and agents that need no haste."""

import shutil
import tempfile

from django.db import OperationalError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt

from apps.core.errors import DatabaseAway, Forbidden, Problem
from apps.core.tenancy import tenant
from apps.core.unit import record_refusal
from apps.sessions import selectors, services
from apps.sessions.delivery import accept_delivery
from apps.sessions.models import Session


@csrf_exempt
def bundle(request: HttpRequest) -> JsonResponse:
    try:
        org_id, session_id = selectors.owner_of(
            selectors.presented_token(request.headers), "runner"
        )
        # Unbuffered, since git reads on from where we stop.
        with tenant(org_id), tempfile.TemporaryFile(buffering=0) as file:
            shutil.copyfileobj(request, file)
            file.seek(0)
            unruled = accept_delivery(session_id, file)
    except Problem as problem:
        return JsonResponse(problem.as_json(), status=problem.status)
    except OperationalError:  # The runner holds the call and tries again.
        return JsonResponse(DatabaseAway().as_json(), status=DatabaseAway.status)
    return JsonResponse({"unruled": unruled})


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
