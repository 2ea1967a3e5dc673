"""Who is calling a tool, and whether they may. Nothing here is taken from what they say."""

import secrets
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import UUID

from apps.audit import services as audit
from apps.core.agent_tools import agent_tools
from apps.core.errors import Problem
from apps.core.queries import one_or_none
from apps.core.tenancy import across_orgs, tenant
from apps.core.text import digest, storable
from apps.core.unit import unit_of_work
from apps.orgs.access import Person
from apps.orgs.models import Member, User
from apps.policy import vocabulary
from apps.policy.judge import Judgement, judge
from apps.policy.selectors import policy_and_halt
from apps.pools.models import UNSANDBOXED_POOL
from apps.profiles.models import WorkType
from apps.projects.access import has_role
from apps.projects.models import Project, Role
from apps.runner.protocol import PLATFORM_SERVER, ToolCall
from apps.runner.tools.names import short_name
from apps.sessions import asks
from apps.sessions.models import Ask, Session
from apps.sessions.rulings import HALTED, grounds, rule
from apps.sessions.selectors import SessionOver
from apps.sessions.services import redact
from apps.swarm.models import Agent

# It is read before every call, and the ORM would take longer to write it than it takes to run.
_WITH_A_KEY = """
SELECT agent.*, project.slug, pool.provider, key.member_id, member.role, owner.is_superuser
FROM swarm_agent agent
JOIN swarm_spawnkey key ON key.id = agent.key_id AND key.expires_at > now()
JOIN orgs_member member ON member.id = key.member_id AND member.is_active
JOIN orgs_user owner ON owner.id = member.user_id AND owner.is_active
JOIN pools_pool pool ON pool.id = key.pool_id
JOIN projects_project project ON project.id = agent.project_id
WHERE key.token_hash = %s AND agent.ended_at IS NULL
"""


class BadSpawnKey(Problem):
    status = 401

    def __init__(self) -> None:
        super().__init__(
            "bad_spawn_key",
            "That is no spawn key, or it has expired or been revoked. "
            "Make one with `rensei keys create NAME --spawn`.",
        )


@dataclass(frozen=True)
class Caller:
    agent: Agent
    request_key: str = ""
    """From a runner: the same each time that it repeats one request."""

    @cached_property
    def request(self) -> str:
        """Names this request, whether or not it came through a runner."""
        return self.request_key or secrets.token_hex(16)

    @property
    def session(self) -> Session | None:
        """None for an outside coordinator."""
        return self.agent.session

    @property
    def label(self) -> str:
        return self.session.label if self.session else f"spawn-key:{self.agent.key_id}"

    @property
    def tools(self) -> list[str]:
        """Those of the platform's that it holds."""
        if self.session:
            return [name for name in agent_tools if name in self.session.tools]
        return [name for name in agent_tools if not agent_tools[name].needs_a_session]

    def require_live(self) -> None:
        live = Agent.objects.filter(id=self.agent.id, ended_at=None, session=self.session)
        if not live.filter(session__ended_at=None).exists():
            raise SessionOver if self.session else BadSpawnKey

    def require_tool(self, name: str) -> None:
        self.require_allowed(ToolCall("mcp.call", f"{PLATFORM_SERVER}/{name}", short_name(name)))

    def require_allowed(self, call: ToolCall) -> None:
        """Return only once a ruling that allows it is on the chain. Call this outside any unit."""
        session = self.session
        ruling = (
            rule(session.id, call, request=self.request) if session else _rule_outside(self, call)
        )
        if isinstance(ruling, Ask):
            raise asks.Unanswered(ruling)
        if not ruling.allowed:
            raise Problem("denied", ruling.reason)


def agent_in_session(token: str) -> Agent:
    with across_orgs("look up an agent's token"):
        live = Agent.objects.filter(session__agent_token_hash=digest(token), session__ended_at=None)
        if agent := one_or_none(live.select_related("session__card")):
            return agent
    raise SessionOver


def agent_with_key(token: str) -> Agent:
    with across_orgs("look up a spawn key"):
        row: Any = next(iter(Agent.objects.raw(_WITH_A_KEY, [digest(token)])), None)
    if row is None:
        raise BadSpawnKey
    row.project = Project(id=row.project_id, slug=row.slug)
    owner = Person(User(is_superuser=row.is_superuser), Member(id=row.member_id, role=row.role))
    with tenant(row.org_id):
        if not may_hold_key(owner, row.project_id, provider=row.provider):
            raise BadSpawnKey
    return row


def may_hold_key(owner: Person, project_id: UUID, *, provider: str) -> bool:
    """A key is worth no more than its owner is now."""
    may_use_the_pool = provider != UNSANDBOXED_POOL or owner.is_operator
    return may_use_the_pool and has_role(owner, project_id, Role.MEMBER)


@unit_of_work
def _rule_outside(caller: Caller, call: ToolCall) -> Judgement | Ask:
    """To the policy, an outside coordinator is an unsandboxed session on the harness `outside`."""
    agent, ask = caller.agent, None
    policy, is_halted = policy_and_halt(agent.project_id)
    call = ToolCall(call.action, storable(call.target), storable(call.tool[:100]))
    principal = vocabulary.Caller(
        session_id=str(agent.id),
        project_id=str(agent.project_id),
        project_slug=agent.project.slug,
        work_type=WorkType.COORDINATION,
        harness="outside",
        sandboxed=False,
        tools=caller.tools,
        registries=[],
        hosts=[],
        plugins=[],
    )
    judgement = HALTED if is_halted else judge(principal, call, policy=policy, during_setup=False)
    if judgement.ask_seconds:
        asker = asks.Asker(caller, agent.project_id, caller.request)
        judgement, ask = asks.consult(asker, call, judgement, redact=redact)
        if ask and not ask.answer:
            return ask
    audit.append(
        caller,
        "ruling.allowed" if judgement.allowed else "ruling.denied",
        action=call.action,
        target=digest(call.target),
        tool=call.tool if call.tool in agent_tools else "",
        **grounds(judgement, policy, ask),
    )
    return judgement
