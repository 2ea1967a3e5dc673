"""Spawn keys and spawn limits: what people allow agents to hand down."""

from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from apps.audit import services as audit
from apps.core import crypto
from apps.core.errors import Invalid, NotFound
from apps.core.tenancy import across_orgs, tenant
from apps.core.unit import records_refusals, unit, unit_of_work
from apps.orgs.access import Person, require_org_admin
from apps.orgs.configuration import delete_configuration, save_configuration
from apps.orgs.selectors import usable_members
from apps.pools.models import DEFAULT_POOL
from apps.pools.selectors import usable_pool
from apps.profiles.models import Budget
from apps.profiles.services import set_budget_limit
from apps.profiles.spend import Limit
from apps.projects.access import require_role
from apps.projects.models import DEFAULT_ENVIRONMENT, Environment, Role
from apps.projects.selectors import environment_named, environments_for
from apps.swarm import ending
from apps.swarm.callers import may_hold_key
from apps.swarm.ceiling import Grant, grant_list
from apps.swarm.models import Agent, SpawnKey, SpawnLimit
from apps.swarm.roots import free_handle
from apps.swarm.selectors import spawn_keys_for

LONGEST_LIFE = timedelta(days=90)


@dataclass(frozen=True)
class KeyOrder:
    name: str
    project: str = ""
    """Empty if only one of the person's projects has a repository."""
    environment: str = DEFAULT_ENVIRONMENT
    expires_in_seconds: int = 7 * 86_400
    budget_usd: Decimal = Decimal(20)
    budget_tokens: int | None = None
    unsandboxed: bool = False
    limits: dict[str, Any] = field(default_factory=dict)


@records_refusals
def create_spawn_key(order: KeyOrder, *, actor: Person) -> tuple[SpawnKey, str]:
    """A key with an agent and a budget of its own, and its token, which is never shown again."""
    environment = _environment_for(order, actor)
    require_role(actor, environment.project_id, Role.MEMBER, "make a spawn key")
    if not 0 < order.expires_in_seconds <= LONGEST_LIFE.total_seconds():
        raise Invalid("invalid", f"A spawn key lasts from 1 second to {LONGEST_LIFE.days} days.")
    key = SpawnKey(
        member=actor.membership, name=order.name, environment=environment, **order.limits
    )
    key.pool = usable_pool(actor, unsandboxed=order.unsandboxed)
    key.expires_at = timezone.now() + timedelta(seconds=order.expires_in_seconds)
    token, key.token_hash = crypto.mint_token(SpawnKey.PREFIX)
    key.ends_with = token[-4:]
    with unit():
        limit = Limit(order.budget_usd, order.budget_tokens)
        key.budget = set_budget_limit(Budget(), limit, actor=actor)
        _seat(save_configuration(key, actor=actor))
    return key, token


def _environment_for(order: KeyOrder, actor: Person) -> Environment:
    if order.project:
        return environment_named(actor, project=order.project, name=order.environment)
    named = environments_for(actor).filter(name=order.environment).select_related("project")
    found = list(named.exclude(repository=None)[:10]) or list(named[:10])
    if len(found) != 1:
        slugs = ", ".join(sorted(each.project.slug for each in found)) or "none of yours has it"
        raise Invalid("no_project", f"Name the key's project with --project ({slugs}).")
    return found[0]


def _seat(key: SpawnKey) -> None:
    project_id, scope = key.environment.project_id, f"key:{key.name}"
    grants = [key.grant(scope), Grant(scope=scope, pools=frozenset([DEFAULT_POOL, key.pool.name]))]
    Agent.objects.create(
        project_id=project_id,
        budget=key.budget,
        key=key,
        handle=free_handle(key.name, tag=key.id.hex[:8], project_id=project_id),
        grants=grant_list.dump_python(grants, mode="json"),
    )


@unit_of_work
def revoke_spawn_key(*, actor: Person, key_id: UUID) -> SpawnKey:
    """The key stops working, and every agent beneath it is cancelled."""
    if (key := spawn_keys_for(actor).filter(id=key_id).first()) is None:
        raise NotFound("spawn key")
    if key.revoked_at is None:
        ending.retire(key.agent.id, outcome="revoked", reason="Its spawn key was revoked.")
        key.revoked_at = timezone.now()
        key.save(update_fields=["revoked_at"])
        audit.append(actor, "spawnkey.revoked", id=key.id)
    return key


def retire_lapsed_keys() -> None:
    with across_orgs("find spawn keys that have lapsed"):
        live = SpawnKey.objects.filter(agent__ended_at=None).annotate(
            is_in_use=Q(expires_at__gt=timezone.now(), member__in=usable_members())
        )
        keys = list(live.select_related("agent", "member__user", "pool"))
    for key in keys:
        owner, agent = Person.of(key.member), key.agent
        with tenant(key.org_id):
            if not (
                key.is_in_use and may_hold_key(owner, agent.project_id, provider=key.pool.provider)
            ):
                ending.retire(agent.id, outcome="expired", reason="Its spawn key has lapsed.")


@unit_of_work
def save_spawn_limit(limit: SpawnLimit, *, actor: Person) -> SpawnLimit:
    """It binds from the next dispatch on, also in swarms that are at work."""
    _require_its_admin(limit, actor)
    return save_configuration(limit, actor=actor)


@unit_of_work
def delete_spawn_limit(limit: SpawnLimit, *, actor: Person) -> None:
    _require_its_admin(limit, actor)
    delete_configuration(limit, actor=actor)


def _require_its_admin(limit: SpawnLimit, actor: Person) -> None:
    if limit.project_id:
        require_role(actor, limit.project_id, Role.ADMIN, "set its spawn limit")
    else:
        require_org_admin(actor, "set the org's spawn limit")
