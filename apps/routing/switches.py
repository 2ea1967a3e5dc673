"""What people decide about ranking. Each change holds from the next decision."""

from math import isfinite
from uuid import UUID

from apps.audit import services as audit
from apps.core.errors import Invalid
from apps.core.locks import lock_until_commit
from apps.core.tenancy import across_orgs, require_org_id
from apps.core.unit import records_refusals, unit, unit_of_work
from apps.orgs.access import Person, require_operator, require_org_admin
from apps.orgs.configuration import delete_configuration, save_configuration
from apps.routing.models import KillSwitch, RoutingPolicy
from apps.routing.selectors import routing_policy


@unit_of_work
def save_routing_policy(policy: RoutingPolicy, *, actor: Person) -> RoutingPolicy:
    require_org_admin(actor, "change how work is routed")
    if not isfinite(policy.cost_weight):
        raise Invalid("invalid", "The cost weight must be a number from 0 to 100.")
    save_configuration(policy, actor=actor)
    audit.append(actor, "routing.configured", mode=policy.mode, cost_weight=str(policy.cost_weight))
    return policy


@unit_of_work
def configure_routing(
    *, actor: Person, mode: str | None = None, cost_weight: float | None = None
) -> RoutingPolicy:
    """What is left out stays as it is."""
    lock_until_commit(f"routing-policy:{require_org_id()}")
    policy = routing_policy()
    policy.mode = mode or policy.mode
    policy.cost_weight = policy.cost_weight if cost_weight is None else cost_weight
    return save_routing_policy(policy, actor=actor)


@records_refusals
def set_kill_switch(*, actor: Person, on: bool, everywhere: bool = False) -> None:
    """A switch that is already as asked stays so."""
    require_org_admin(actor, "use the kill switch")
    if not everywhere:
        return _flip(require_org_id(), on, actor)
    require_operator(actor, "use the kill switch for every org")
    with across_orgs("an operator's kill switch"):
        return _flip(None, on, actor)


@unit()
def _flip(org_id: UUID | None, on: bool, actor: Person) -> None:
    lock_until_commit(f"kill-switch:{org_id}")
    switch = next((each for each in KillSwitch.objects.all() if each.org_id == org_id), None)
    if on and not switch:
        save_configuration(KillSwitch(org_id=org_id), actor=actor)
    elif switch and not on:
        delete_configuration(switch, actor=actor)
