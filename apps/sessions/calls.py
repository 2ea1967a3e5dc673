"""The small, frequent calls of runners and agents. `asgi` serves each in one hop to a thread."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any
from uuid import UUID

from apps.core.tenancy import tenant
from apps.core.validation import parsed
from apps.runner.protocol import AGENT_ROUTES, RUNNER_ROUTES, Report, Screening, ToolCall
from apps.sessions import screening, selectors, services
from apps.sessions.ending import accept_report

Answer = dict[str, Any]


def _rule(session_id: UUID, call: ToolCall, *, during_setup: bool = False) -> Answer:
    ruling = services.rule(session_id, call, during_setup=during_setup)
    return {"allowed": ruling.allowed, "reason": ruling.reason}


def _report(session_id: UUID, body: bytes) -> Answer:
    accept_report(session_id, parsed(body, Report))
    return {}


def _runners_ruling(session_id: UUID, body: bytes) -> Answer:
    """Only the runner knows whether set-up is under way, so only it may say so."""
    call = parsed(body, ToolCall)
    if call.tool == "setup":
        return _rule(session_id, replace(call, tool=""), during_setup=True)
    return _rule(session_id, call)


def _agents_ruling(session_id: UUID, body: bytes) -> Answer:
    return _rule(session_id, parsed(body, ToolCall))


def _screening(session_id: UUID, body: bytes) -> Answer:
    return {"readable": screening.readable(session_id, parsed(body, Screening))}


ROUTES: dict[str, tuple[selectors.Holder, Callable[[UUID, bytes], Answer]]] = {
    f"{RUNNER_ROUTES}/rulings": ("runner", _runners_ruling),
    f"{RUNNER_ROUTES}/report": ("runner", _report),
    f"{AGENT_ROUTES}/rulings": ("agent", _agents_ruling),
    f"{AGENT_ROUTES}/screenings": ("agent", _screening),
}
"""The heartbeat carries mail, so `swarm` adds it."""


def answer(path: str, token: str, body: bytes) -> Answer:
    """Whether the session is still live is for each service to check, as it writes."""
    holder, respond = ROUTES[path]
    org_id, session_id = selectors.owner_of(token, holder)
    with tenant(org_id):
        return respond(session_id, body)
