"""A swarm as its pages show it."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from uuid import UUID

from django.db.models import Count

from apps.core.text import digest
from apps.profiles.caps import spend_by_session
from apps.profiles.models import Budget
from apps.profiles.spend import Spend
from apps.sessions.models import Session
from apps.sessions.selectors import sessions_from
from apps.swarm.models import Agent
from apps.swarm.selectors import rail_of, swarm_of


@dataclass(frozen=True)
class Node:
    agent: Agent
    spend: Spend
    """Of its own sessions, crashed ones included, and not of its children's."""
    children: list["Node"] = field(default_factory=list)


def tree_of(swarm: list[Agent]) -> list[Node]:
    """The agents whose parents are not among these, each with those beneath it."""
    if not swarm:
        return []
    spends = _spend_by_agent(swarm)
    nodes: dict[UUID | None, Node] = {agent.id: Node(agent, spends[agent.id]) for agent in swarm}
    roots: list[Node] = []
    for node in nodes.values():
        parent = nodes.get(node.agent.parent_id)
        (parent.children if parent else roots).append(node)
    return roots


def _spend_by_agent(swarm: list[Agent]) -> dict[UUID, Spend]:
    by_session = spend_by_session(swarm[0].budget_id)
    sessions = sessions_from(*(agent.id for agent in swarm)).filter(id__in=by_session)
    spends: dict[UUID, Spend] = defaultdict(lambda: Spend(Decimal(0), 0, 0))
    for session_id, agent_id in sessions.values_list("id", "origin"):
        spends[agent_id] += by_session[session_id]
    return spends


def version_of(budget_id: UUID) -> str:
    """Changes with its agents, its sessions, its rail and what it has spent."""
    states = [
        (agent.state, agent.session_id, agent.session and agent.session.needs_attention)
        for agent in swarm_of(budget_id)
    ]
    evidence = rail_of(budget_id).aggregate(Count("id"), Count("nudged_at"), Count("live_at"))
    sessions = Session.objects.filter(budget=budget_id).aggregate(Count("id"), Count("ended_at"))
    spent = Budget.objects.get(id=budget_id).tokens
    return digest(repr([states, evidence, sessions, spent]))[:16]
