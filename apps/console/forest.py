"""The org's live and recent swarms, each as a tree."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from django.db.models import Count, QuerySet, Window
from django.db.models.functions import RowNumber

from apps.profiles.models import Budget
from apps.swarm.models import Agent

MAX_SWARMS = 20
MAX_AGENTS_IN_A_TREE = 40
_AGENTS_LOOKED_AT = 2_000


@dataclass(frozen=True)
class Branch:
    agent: Agent
    children: list["Branch"] = field(default_factory=list)


@dataclass(frozen=True)
class Tree:
    budget: Budget
    """It leads to the swarm's run, or to its spawn key."""
    roots: list[Branch]
    left_out: int


def trees_with(wanted: QuerySet[Agent], *, since: datetime) -> list[Tree]:
    """The swarms of these agents: the live ones, then those that most lately gained an agent."""
    newest = wanted.order_by("-created_at").values_list("budget", flat=True)
    live = newest.filter(ended_at=None, key=None)[:_AGENTS_LOOKED_AT]
    recent = newest.filter(created_at__gte=since)[:_AGENTS_LOOKED_AT]
    budget_ids = list(dict.fromkeys([*live, *recent]))[:MAX_SWARMS]
    budgets = Budget.objects.select_related("run", "spawn_key").in_bulk(budget_ids)
    swarms, sizes = defaultdict(list), {}
    for agent in _oldest_agents_of(budget_ids):
        swarms[agent.budget_id].append(agent)
        sizes[agent.budget_id] = agent.swarm_size  # type: ignore[attr-defined]
    return [
        Tree(budgets[each], _roots_of(swarms[each]), sizes[each] - len(swarms[each]))
        for each in budget_ids
    ]


def _oldest_agents_of(budget_ids: list[UUID]) -> QuerySet[Agent]:
    """A parent is older than its children, so whoever is kept has its parent kept too."""
    agents = Agent.objects.filter(budget__in=budget_ids).select_related("session", "project")
    placed = agents.annotate(
        place=Window(RowNumber(), partition_by="budget", order_by="created_at"),
        swarm_size=Window(Count("id"), partition_by="budget"),
    )
    unshown = ["grants", "arms", "session__output", "session__summary", "session__command"]
    return placed.filter(place__lte=MAX_AGENTS_IN_A_TREE).defer(*unshown).order_by("created_at")


def _roots_of(swarm: Iterable[Agent]) -> list[Branch]:
    branches: dict[UUID | None, Branch] = {agent.id: Branch(agent) for agent in swarm}
    roots: list[Branch] = []
    for branch in branches.values():
        parent = branches.get(branch.agent.parent_id)
        (parent.children if parent else roots).append(branch)
    return roots
