"""The small, frequent calls of runners and agents. `asgi` serves each in one hop to a thread."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any
from uuid import UUID

from apps.core.tenancy import tenant
from apps.core.validation import parsed
from apps.core.watching import concerning
from apps.runner.protocol import AGENT_ROUTES, RUNNER_ROUTES, Report, Screening, ToolCall
from apps.sessions import screening, selectors
from apps.sessions.ending import accept_report
from apps.sessions.rulings import rule

Answer = dict[str, Any]


def _report(session_id: UUID, body: bytes) -> Answer:
    accept_report(session_id, parsed(body, Report))
    return {}


def _screening(session_id: UUID, body: bytes) -> Answer:
    return {"readable": screening.readable(session_id, parsed(body, Screening))}


ROUTES: dict[str, tuple[selectors.Holder, Callable[[UUID, bytes], Answer]]] = {
    f"{RUNNER_ROUTES}/report": ("runner", _report),
    f"{AGENT_ROUTES}/screenings": ("agent", _screening),
}
"""The heartbeat carries mail, so `swarm` adds it."""

RULING_ROUTES: dict[str, selectors.Holder] = {
    f"{RUNNER_ROUTES}/rulings": "runner",
    f"{AGENT_ROUTES}/rulings": "agent",
}


def answer(path: str, token: str, body: bytes) -> Answer:
    """Whether the session is still live is for each service to check, as it writes."""
    holder, respond = ROUTES[path]
    org_id, session_id = selectors.owner_of(token, holder)
    with tenant(org_id), concerning(session_id=session_id):
        return respond(session_id, body)


def ruling(path: str, token: str, body: bytes, request: str) -> Answer:
    holder = RULING_ROUTES[path]
    org_id, session_id = selectors.owner_of(token, holder)
    call = parsed(body, ToolCall)
    # Only the runner knows whether set-up is under way, so only it may say so.
    if during_setup := holder == "runner" and call.tool == "setup":
        call = replace(call, tool="")
    with tenant(org_id), concerning(session_id=session_id):
        given = rule(session_id, call, during_setup=during_setup, request=request)
    return {"allowed": given.allowed, "reason": given.reason}
