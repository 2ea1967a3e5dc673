"""Which pools may take a session, in which order, and why not the others."""

from collections.abc import Mapping
from enum import StrEnum
from itertools import takewhile
from uuid import UUID

from pydantic import BaseModel, ConfigDict

from apps.core.errors import Refusal
from apps.policy.judge import judge_pool
from apps.policy.selectors import policy_in_force
from apps.pools.contract import Isolation, providers
from apps.pools.models import DEFAULT_POOL, Pool
from apps.pools.selectors import isolation_of, obstacle_in, pools_in_reach
from apps.projects.models import Project


class PassedOver(StrEnum):
    RUNTIME = "runtime"
    NOT_GRANTED = "not_granted"
    POLICY = "policy"
    NOT_INSTALLED = "not_installed"
    NO_SHARED_TREES = "no_shared_trees"
    BORROWS_FROM_HOST = "borrows_from_host"
    NO_SANDBOX = "no_sandbox"
    # These pass with time, so they are written only as a session starts elsewhere.
    UNAVAILABLE = "unavailable"
    FULL = "full"
    SHARE_USED = "share_used"
    NO_MACHINE = "no_machine"


class Needs(BaseModel):
    model_config = ConfigDict(frozen=True)

    work_type: str = ""
    harness: str = ""
    runtime: str = "any"
    granted: frozenset[str] | None = None
    """None for any pool with a sandbox, and any that the project names."""
    borrows_from_host: bool = False
    shares_its_tree: bool = False
    machine: UUID | None = None
    """That of the tree which it is to work in."""


class Option(BaseModel):
    id: UUID
    pool: str
    provider: str
    isolation: str
    excluded: PassedOver | None = None

    @property
    def is_sandboxed(self) -> bool:
        return self.isolation != Isolation.NONE.label


class Placement(BaseModel):
    needs: Needs
    preference: list[str]
    options: list[Option]
    """In the order in which they are tried."""
    chosen: str = ""
    machine: str = ""

    @property
    def open(self) -> list[Option]:
        return [option for option in self.options if not option.excluded]

    def settled(self, pool: Pool, machine: str, passed: Mapping[UUID, PassedOver]) -> "Placement":
        """A pool that was deleted while the session waited is passed over with no reason given."""
        ahead = takewhile(lambda each: each.id != pool.id, self.open)
        reasons = {each.id: passed.get(each.id, PassedOver.UNAVAILABLE) for each in ahead}
        options = [
            each.model_copy(update={"excluded": each.excluded or reasons.get(each.id)})
            for each in self.options
        ]
        return self.model_copy(update={"options": options, "chosen": pool.name, "machine": machine})


class NoPool(Refusal):
    def __init__(self, options: list[Option]) -> None:
        reasons = "; ".join(f"{option.pool}: {option.excluded}" for option in options)
        said = f"No pool can take the work ({reasons}). See `rensei pools list`."
        super().__init__("no_pool", said)


def placement_for(project_id: UUID, needs: Needs, *, sandboxed: bool = False) -> Placement:
    """What the project prefers, then this host, then other local pools, then the cloud.

    Work that was promised a sandbox, or whose first pool has one, overflows to none without.
    """
    slug, preference = Project.objects.values_list("slug", "pools").get(id=project_id)
    pools = sorted(pools_in_reach(), key=lambda pool: _rank(pool, preference))
    can_stay = any(pool.name == DEFAULT_POOL and not obstacle_in(pool) for pool in pools)
    policy, options = policy_in_force(project_id), []
    for pool in pools:
        isolation, provider = isolation_of(pool), providers[pool.provider]
        excluded = _exclusion(pool, needs, is_preferred=pool.name in preference, can_stay=can_stay)
        facts = {
            "provider": pool.provider,
            "runtime": provider.runtime,
            "isolation": int(isolation),
        }
        if not excluded and not judge_pool(
            pool.name,
            facts | {"shared": pool.org_id is None},
            project_id=str(project_id),
            project_slug=slug,
            work_type=needs.work_type,
            policy=policy,
        ):
            excluded = PassedOver.POLICY
        if not excluded and sandboxed and not isolation:
            excluded = PassedOver.NO_SANDBOX
        sandboxed |= bool(isolation and not excluded)
        described = {"pool": pool.name, "provider": pool.provider, "isolation": isolation.label}
        options.append(Option(id=pool.id, excluded=excluded, **described))
    if all(option.excluded for option in options):
        raise NoPool(options)
    return Placement(needs=needs, preference=preference, options=options)


def _rank(pool: Pool, preference: list[str]) -> tuple[int, bool, bool]:
    provider = providers[pool.provider]
    place = preference.index(pool.name) if pool.name in preference else len(preference)
    return place, not provider.on_this_host, provider.runtime == "cloud"


def _exclusion(
    pool: Pool, needs: Needs, *, is_preferred: bool, can_stay: bool
) -> PassedOver | None:
    provider = providers[pool.provider]
    if needs.runtime not in ("any", provider.runtime):
        return PassedOver.RUNTIME
    if needs.granted is not None:
        if pool.name not in needs.granted:
            return PassedOver.NOT_GRANTED
    elif not isolation_of(pool) and not (is_preferred and provider.has_machines):
        return PassedOver.NOT_GRANTED
    if needs.harness and not provider.has_harness(pool, needs.harness):
        return PassedOver.NOT_INSTALLED
    if needs.shares_its_tree and not provider.shares_trees:
        return PassedOver.NO_SHARED_TREES
    is_all_it_has = needs.granted == frozenset([pool.name])
    is_sent_there = is_preferred or needs.runtime == "cloud" or is_all_it_has
    if needs.borrows_from_host and can_stay and not (provider.on_this_host or is_sent_there):
        return PassedOver.BORROWS_FROM_HOST
    return None
