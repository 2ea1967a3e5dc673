"""The agents that no agent dispatched: a workflow's stages, and outside coordinators."""

from itertools import count
from uuid import UUID

from django.utils.text import slugify

from apps.core.actors import SYSTEM
from apps.profiles.models import WorkType
from apps.projects.provisions import reach_of
from apps.sessions.dispatch import pools_granted_to
from apps.sessions.models import Session
from apps.swarm import mailbox
from apps.swarm.ceiling import Grant, grant_list
from apps.swarm.models import Agent, Message
from apps.swarm.selectors import descendants_of

_MAX_NAME_CHARACTERS = 40


def free_handle(name: str, *, tag: str, project_id: UUID) -> str:
    """`name.tag`, or with a number after the name if that is taken."""
    name = slugify(name)[:_MAX_NAME_CHARACTERS] or "agent"
    kin = Agent.objects.filter(project_id=project_id, handle__startswith=name)
    taken = {
        f"parent.{tag}",
        *kin.filter(handle__endswith=f".{tag}").values_list("handle", flat=True),
    }
    handles = (f"{name}{f'-{number}' if number > 1 else ''}.{tag}" for number in count(1))
    return next(handle for handle in handles if handle not in taken)


def grant_of(session: Session, *, scope: str) -> Grant:
    """What a session has itself, which is the most that it can hand down."""
    assert session.card is not None
    context = session.context
    return Grant(
        scope=scope,
        seconds=session.timeout_seconds,
        tools=frozenset(session.tools),
        plugins=frozenset(server.fingerprint for server in session.card.mcp_servers),
        work_types=work_types_under(session.work_type),
        repositories=frozenset([session.repository.location]),
        hosts=frozenset(reach_of(context.toolchain, context.provisions).always),
        pools=pools_granted_to(session),
    )


def work_types_under(work_type: str) -> frozenset[str]:
    """Only development writes and delivers, so no other work can dispatch it."""
    others = frozenset(WorkType.values) - {WorkType.DEVELOPMENT.value}
    return others | {work_type}


def seat_stage(
    agent: Agent, session: Session, *, room: int | None, handoff: Message | None
) -> None:
    """Make the session the stage's own. Call this under `lock_agents`, as it is dispatched."""
    is_new = agent._state.adding
    if room is not None and not is_new:  # The children of a session before count against it again.
        room += descendants_of(agent).count()
    grants = [Grant(scope="ticket", subtree=room), grant_of(session, scope=f"stage:{agent.name}")]
    agent.session, agent.grants = session, grant_list.dump_python(grants, mode="json")
    agent.save(update_fields=None if is_new else ["session", "grants", "test_command"])
    if is_new and handoff:
        mailbox.assign(agent, handoff, actor=SYSTEM)
