"""Spawn keys and spawn limits: what people allow agents to hand down."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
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
from apps.orgs.access import Person, require_org_admin, require_scope
from apps.orgs.configuration import delete_configuration, save_configuration
from apps.orgs.keys import expiry_within
from apps.orgs.models import Scope
from apps.orgs.selectors import usable_members
from apps.pools.selectors import sandboxed_pools, usable_pool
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

USUAL_LIFE, LONGEST_LIFE = timedelta(days=7), timedelta(days=90)


@dataclass(frozen=True)
class KeyOrder:
    name: str
    project: str = ""
    """Empty if only one of the person's projects has a repository."""
    environment: str = DEFAULT_ENVIRONMENT
    expires_in_seconds: int | None = None
    """By default a week, or as long as the API key that orders it lasts."""
    budget_usd: Decimal = Decimal(20)
    budget_tokens: int | None = None
    unsandboxed: bool = False
    limits: dict[str, Any] = field(default_factory=dict)


@records_refusals
def create_spawn_key(order: KeyOrder, *, actor: Person) -> tuple[SpawnKey, str]:
    """A key with an agent and a budget of its own, and its token, which is never shown again."""
    environment = _environment_for(order, actor)
    require_role(actor, environment.project_id, Role.MEMBER, "make a spawn key")
    require_scope(actor, Scope.RUN, "make a spawn key, which starts work")
    key = SpawnKey(
        member=actor.membership, name=order.name, environment=environment, **order.limits
    )
    key.pool = usable_pool(actor, unsandboxed=order.unsandboxed)
    key.expires_at = _expiry_of(order, actor)
    token, key.token_hash = crypto.mint_token(SpawnKey.PREFIX)
    key.ends_with = token[-4:]
    with unit():
        limit = Limit(order.budget_usd, order.budget_tokens)
        key.budget = set_budget_limit(Budget(), limit, actor=actor)
        _seat(save_configuration(key, actor=actor, scope=Scope.KEYS))
    return key, token


def _expiry_of(order: KeyOrder, actor: Person) -> datetime:
    if order.expires_in_seconds is not None:
        return expiry_within(actor, order.expires_in_seconds, longest=LONGEST_LIFE)
    usual = timezone.now() + USUAL_LIFE
    return min(usual, actor.expires_at or usual)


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
    grants = [key.grant(scope), Grant(scope=scope, pools=sandboxed_pools() | {key.pool.name})]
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
