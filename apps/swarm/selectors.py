from contextlib import suppress
from uuid import UUID

from django.db.models import F, Q, QuerySet
from django.utils.text import slugify

from apps.core.errors import NotFound
from apps.core.text import one_line
from apps.orgs.access import Person
from apps.projects.access import projects_for, visible_to
from apps.swarm.ceiling import Ceiling, Grant, grant_list
from apps.swarm.models import Agent, Message, SpawnKey, SpawnLimit, Task


class NoSuchTask(NotFound):
    def __init__(self) -> None:
        super().__init__("task")


def spawn_keys_for(person: Person) -> QuerySet[SpawnKey]:
    keys = SpawnKey.objects.select_related("agent", "budget", "environment__project")
    return keys if person.is_org_admin else keys.filter(member=person.membership)


def spawn_limits_for(person: Person) -> QuerySet[SpawnLimit]:
    return SpawnLimit.objects.filter(visible_to(person))


def agents_for(person: Person) -> QuerySet[Agent]:
    return agents().filter(project__in=projects_for(person))


def messages_for(person: Person) -> QuerySet[Message]:
    return messages().filter(recipient__project__in=projects_for(person))


def agents() -> QuerySet[Agent]:
    return Agent.objects.select_related("parent", "session__card").order_by("created_at")


def messages() -> QuerySet[Message]:
    return Message.objects.select_related("sender", "recipient", "person__user", "task")


def swarm_of(budget_id: UUID) -> QuerySet[Agent]:
    return agents().filter(budget_id=budget_id)


def rail_of(budget_id: UUID) -> QuerySet[Message]:
    return messages().filter(recipient__budget=budget_id)


def mail_of(agent_id: UUID) -> QuerySet[Message]:
    """Sent and received."""
    return messages().filter(Q(recipient=agent_id) | Q(sender=agent_id))


def descendants_of(agent: Agent) -> QuerySet[Agent]:
    return swarm_of(agent.budget_id).filter(ancestors__contains=[agent.id])


def agent_named(reference: str, *, seen_by: Agent) -> Agent:
    """In the same project, by handle or by id. A bare name is one in the same swarm."""
    handle = one_line(reference, 100)
    named = Q(handle__in=[handle, f"{slugify(handle)}.{seen_by.tag}"])
    if reference == "parent":
        named = Q(id=seen_by.parent_id)
    with suppress(ValueError):
        named = Q(id=UUID(reference)) | Q(session_id=UUID(reference))
    if agent := Agent.objects.filter(named, project_id=seen_by.project_id).first():
        return agent
    raise NotFound(f"agent as {handle!r} (`a2a_list_agents` lists them)")


def swarm_mate_named(reference: str, *, seen_by: Agent) -> Agent:
    """An empty reference is the agent itself."""
    agent = agent_named(reference or str(seen_by.id), seen_by=seen_by)
    if agent.budget_id != seen_by.budget_id:
        raise NotFound("agent in your swarm")
    return agent


def tasks_of(agent: Agent) -> QuerySet[Task]:
    """Only its two parties see a task."""
    return Task.objects.filter(Q(asker=agent) | Q(doer=agent)).select_related("asker", "doer")


def task_of(agent: Agent, task_id: UUID) -> Task:
    if task := tasks_of(agent).filter(id=task_id).first():
        return task
    raise NoSuchTask


def unread_by(agent_id: UUID) -> QuerySet[Message]:
    unread = Message.objects.filter(recipient_id=agent_id, live_at=None, in_prompt=False)
    return unread.order_by("number")


def stored_grants(project_id: UUID) -> list[Grant]:
    limits = SpawnLimit.objects.filter(Q(project=None) | Q(project_id=project_id))
    widest_first = limits.order_by(F("project").asc(nulls_first=True))
    return [limit.grant("project" if limit.project_id else "org") for limit in widest_first]


def ceiling_of(agent: Agent) -> Ceiling:
    return Ceiling.under(stored_grants(agent.project_id), grant_list.validate_python(agent.grants))
