"""The calls on which a tool asks whether it may write, and a runner says what a tree holds."""

from dataclasses import asdict, replace
from uuid import UUID

from apps.collab import groups, permits, phases, selectors, strays
from apps.collab.models import CollaborationSession
from apps.core.errors import Forbidden, Invalid, Refusal
from apps.core.text import storable
from apps.core.validation import parsed
from apps.profiles.models import WorkType
from apps.runner.protocol import (
    AGENT_ROUTES,
    HEARTBEAT_SECONDS,
    RUNNER_ROUTES,
    Advance,
    Change,
    Permit,
    Sighting,
    shares_a_tree,
)
from apps.sessions import capacity
from apps.sessions.calls import ROUTES, Answer
from apps.sessions.selectors import caller_of
from apps.swarm.callers import Caller
from apps.swarm.waiting import news_for


def _permit(session_id: UUID, body: bytes) -> Answer:
    principal, change = caller_of(session_id), parsed(body, Change)
    if principal.work_type != WorkType.DEVELOPMENT or not shares_a_tree(principal.tools):
        raise Forbidden("no_shared_tree", "Only an agent that writes in a shared tree has permits.")
    me = groups.collaborator_in(session_id)
    try:
        permit = permits.permit(change, actor=me)
    except (Invalid, Refusal) as problem:
        return asdict(Permit("refused", problem.message))
    if permit.state == "held" and not news_for(Caller(me.agent)).exists():
        capacity.lend_place(me.session, seconds=3 * HEARTBEAT_SECONDS)
        permit = replace(permit, ask_again=True)
    return asdict(permit)


def _advance(session_id: UUID, body: bytes) -> Answer:
    if "advance_phase" not in caller_of(session_id).tools:
        raise Forbidden("no_phases", "Only an agent that has `advance_phase` has phases.")
    try:
        return {"said": phases.advance(session_id, parsed(body, Advance))}
    except Refusal as refusal:
        return refusal.as_json()


def _led_by(session_id: UUID) -> CollaborationSession | None:
    return CollaborationSession.objects.filter(lead=session_id, lead__ended_at=None).first()


def _expected_files(session_id: UUID, body: bytes) -> Answer:
    if (group := _led_by(session_id)) is None:
        return {"files": None}
    return {"files": dict(selectors.last_edits(group.id).values_list("path", "digest"))}


def _closing(session_id: UUID, body: bytes) -> Answer:
    group = _led_by(session_id)
    return {"writers": groups.stop_the_others(group) if group else 0}


def _sighting(session_id: UUID, body: bytes) -> Answer:
    sighting = parsed(body, Sighting)
    if group := _led_by(session_id):
        strays.note_sighting(group, storable(sighting.path), sighting.digest)
    return {}


ROUTES[f"{AGENT_ROUTES}/permits"] = ("agent", _permit)
ROUTES[f"{AGENT_ROUTES}/phases"] = ("agent", _advance)
ROUTES[f"{RUNNER_ROUTES}/tree"] = ("runner", _expected_files)
ROUTES[f"{RUNNER_ROUTES}/sightings"] = ("runner", _sighting)
ROUTES[f"{RUNNER_ROUTES}/closing"] = ("runner", _closing)
