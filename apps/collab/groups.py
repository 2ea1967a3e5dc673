"""Who works in a shared tree: its lead, and the agents that are spawned into it."""

from dataclasses import replace
from functools import partial
from uuid import UUID

from apps.audit import services as audit
from apps.collab import selectors
from apps.collab.models import CollaborationSession, Collaborator, Mode
from apps.core.errors import Invalid
from apps.core.text import one_line
from apps.core.unit import unit
from apps.policy.vocabulary import Caller as Principal
from apps.profiles.models import WorkType
from apps.runner.protocol import Job, shares_a_tree
from apps.sessions.checks import pass_checks
from apps.sessions.ending import stop_session
from apps.sessions.jobs import amendments
from apps.sessions.models import Session, State
from apps.sessions.selectors import SessionOver
from apps.swarm import mailbox, spawning
from apps.swarm.callers import Caller
from apps.swarm.models import Agent
from apps.swarm.requests import ChildRequest

_BRIEFING = (
    "Other agents are changing the same work tree while you work, and `{lead}` delivers all of it "
    "as one change. Declare what you mean to change with `declare_intent`, edit with "
    "`edit_entity`, and call `complete_intent` as soon as each part is done. Never change a file "
    "from the shell, and use no git command that changes the tree: that would undo their work."
)


def collaborator_in(session_id: UUID) -> Collaborator:
    """A session that was not spawned into another's tree leads a group in its own."""
    if found := selectors.collaborators().filter(session=session_id).first():
        return found
    session = Session.objects.get(id=session_id)
    with unit():
        group, is_new = CollaborationSession.objects.get_or_create(
            lead=session, project_id=session.project_id
        )
        if is_new:
            _seat(group, session.id, session.origin)
    return selectors.collaborators().get(session=session_id)


def collaborator_of(caller: Caller) -> Collaborator:
    assert caller.session is not None
    return collaborator_in(caller.session.id)


def lock_group(collaboration_id: UUID) -> CollaborationSession:
    """Every change to a group takes this, after `lock_agents` and after any session's row."""
    return CollaborationSession.objects.select_for_update(no_key=True).get(id=collaboration_id)


def enter(me: Collaborator) -> None:
    """Begin a change on behalf of an agent, in a unit that may also send mail."""
    mailbox.lock_agents(me.agent.project_id)
    lock_group(me.collaboration_id)
    if not selectors.at_work_in(me.collaboration_id).filter(id=me.id).exists():
        raise SessionOver
    me.refresh_from_db(fields=["mode", "partner"])


def spawn_subtask(request: ChildRequest, *, actor: Caller, reviewable: bool) -> spawning.Dispatched:
    """Dispatch a child into the caller's own work tree."""
    parent = collaborator_of(actor)
    lead = selectors.collaborators().get(session=parent.collaboration.lead_id)
    is_reviewed = reviewable or parent.mode_is_fixed  # Or a child would be a way round the review.
    sharing = spawning.Sharing(
        tool="spawn_subtask",
        briefing=_BRIEFING.format(lead=lead.agent),
        seat=partial(seat_child, parent.collaboration, is_reviewed=is_reviewed),
    )
    return spawning.dispatch_child(request, actor=actor, sharing=sharing)


def seat_child(group: CollaborationSession, child: Agent, *, is_reviewed: bool = False) -> None:
    assert child.session is not None
    session = child.session
    if session.work_type == WorkType.DEVELOPMENT and not shares_a_tree(session.tools):
        raise Invalid(
            "cannot_collaborate",
            f"The card {session.card} has no `declare_intent`, so it cannot share a tree. "
            "Name `pod-coder`, or give it a tree of its own with `dispatch_child`.",
        )
    mode = Mode.REVIEWABLE if is_reviewed else Mode.COLLABORATIVE
    _seat(group, session.id, child.id, mode=mode, mode_is_fixed=is_reviewed)


def _seat(group: CollaborationSession, session_id: UUID, agent_id: UUID, **mode: object) -> None:
    seated = group.collaborators.create(session_id=session_id, agent_id=agent_id, **mode)
    audit.append(seated, "collaboration.joined", collaboration=group.id, mode=seated.mode)


def stop_the_others(group: CollaborationSession) -> int:
    """The lead is about to deliver. Returns how many may still be writing."""
    others = list(selectors.at_work_in(group.id).exclude(session=group.lead_id))
    for each in others:
        stop_session(each.session_id, stop_as=State.CANCELLED, reason="Its lead has ended.")
    return len(others)


def _in_the_leads_tree(session: Session, job: Job) -> Job:
    if not session.parent_id:
        return job
    joined = CollaborationSession.objects.filter(collaborators__session=session)
    area = joined.values_list("lead__work_area", flat=True).first()
    return replace(job, shared_area=str(area)) if area else job


def others_still_write(principal: Principal) -> str | None:
    if not shares_a_tree(principal.tools):
        return None
    if (me := selectors.collaborators().filter(session=UUID(principal.session_id)).first()) is None:
        return None
    beneath = selectors.peers_of(me).filter(agent__ancestors__contains=[me.agent_id])
    if names := list(map(str, beneath)):
        return (
            f"{one_line(', '.join(names))} may be halfway through a change in your "
            "tree. Wait with `watch_session`, or stop them with `cancel_session`."
        )
    return None


amendments.register("shared tree", _in_the_leads_tree)
pass_checks.register("subtasks", others_still_write)
