"""Three names for models by what they are good for, so that a role need not name a model."""

from collections.abc import Mapping

from apps.core.errors import Invalid
from apps.core.locks import lock_until_commit
from apps.core.tenancy import require_org_id
from apps.core.unit import unit_of_work
from apps.orgs.access import Person, require_org_admin
from apps.orgs.configuration import delete_configuration, save_configuration
from apps.profiles.arms import Arm
from apps.profiles.choices import ModelChoice, adopt_choice
from apps.profiles.models import Profile, Tier, TierName
from apps.profiles.presets import PRESETS

_USUAL_ROLES = {
    TierName.POWERFUL: ["planner", "coordinator", "pod-lead", "oracle"],
    TierName.CHEAP: ["implementer", "pod-coder", "reviewer"],
    TierName.BLAZING: ["branch-reviewer", "groomer", "release-writer"],
}


def arms_for_role(card_name: str) -> list[Arm]:
    tiers = Tier.objects.filter(roles__contains=[card_name])
    return [Arm(harness=tier.harness, profile=tier.name) for tier in tiers]


@unit_of_work
def save_tier(tier: Tier, *, actor: Person) -> Tier:
    require_org_admin(actor, "manage model tiers")
    lock_until_commit(f"profiles:{tier.org_id}")
    if not Profile.objects.filter(name=tier.profile).exists():
        raise Invalid("invalid", f"There is no profile {tier.profile!r}. Add it first.")
    save_configuration(tier, actor=actor)
    for other in Tier.objects.filter(org_id=tier.org_id).exclude(id=tier.id):
        if shared := sorted(set(other.roles).intersection(tier.roles)):
            raise Invalid("invalid", f"{other} has the role {shared[0]}. Take it from that first.")
    return tier


@unit_of_work
def delete_tier(tier: Tier, *, actor: Person) -> None:
    require_org_admin(actor, "manage model tiers")
    delete_configuration(tier, actor=actor)


@unit_of_work
def apply_preset(preset: str, *, actor: Person, keys: Mapping[str, str]) -> list[Tier]:
    """Point each tier at the preset's model. A tier that exists keeps its roles and its harness."""
    require_org_admin(actor, "manage model tiers")
    tiers = {tier.name: tier for tier in Tier.objects.filter(org_id=require_org_id())}
    taken = {role for tier in tiers.values() for role in tier.roles}
    for name, (provider, model) in zip(TierName, PRESETS[preset], strict=True):
        choice = ModelChoice(provider, model, api_key=keys.get(provider, ""))
        roles = [role for role in _USUAL_ROLES[name] if role not in taken]
        tier = tiers.setdefault(name, Tier(name=name, roles=roles))
        tier.profile = adopt_choice(choice, actor=actor).name
        save_tier(tier, actor=actor)
    return [tiers[name] for name in TierName]
