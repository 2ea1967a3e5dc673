from uuid import UUID

from django.db.models import Q

from apps.audit import services as audit
from apps.core import events
from apps.core.errors import Invalid, Refusal
from apps.core.unit import unit_of_work
from apps.orgs.access import Person, require_operator, require_org_admin
from apps.orgs.configuration import delete_configuration, save_configuration
from apps.orgs.models import Scope
from apps.profiles.arms import Arm, arm_list
from apps.profiles.events import CapsChanged
from apps.profiles.models import Assignment, Budget, Cap, Profile, Provider
from apps.profiles.spend import Limit
from apps.projects.access import has_role, require_role
from apps.projects.models import Role

MAX_BUDGET_USD = 100_000
MAX_BUDGET_TOKENS = 10**12


@unit_of_work
def save_provider(provider: Provider, *, actor: Person) -> Provider:
    require_operator(actor, "manage model providers")
    return save_configuration(provider, actor=actor)


@unit_of_work
def delete_provider(provider: Provider, *, actor: Person) -> None:
    require_operator(actor, "manage model providers")
    users = Profile.objects.filter(provider=provider.name)
    if profile := (users.filter(org_id=provider.org_id) if provider.org_id else users).first():
        raise Refusal("in_use", f"The profile {profile} uses {provider}. Remove that first.")
    delete_configuration(provider, actor=actor)


@unit_of_work
def save_profile(profile: Profile, *, actor: Person) -> Profile:
    require_org_admin(actor, "manage model profiles")
    private = ["provider"] if profile.entry and profile.entry.is_private else []
    if not profile._state.adding:
        events.publish(CapsChanged())
    return save_configuration(profile, actor=actor, operator_fields=["base_url", *private])


@unit_of_work
def delete_profile(profile: Profile, *, actor: Person) -> None:
    require_org_admin(actor, "manage model profiles")
    delete_configuration(profile, actor=actor)


def _require_say_over(project_id: UUID | None, actor: Person, to: str, what: str) -> None:
    if project_id:
        require_role(actor, project_id, Role.ADMIN, f"{to} its {what}")
    else:
        require_org_admin(actor, f"{to} the org's {what}")


@unit_of_work
def save_assignment(assignment: Assignment, *, actor: Person) -> Assignment:
    _require_say_over(assignment.project_id, actor, "assign", "models")
    assignment.is_remembered = False
    return save_configuration(assignment, actor=actor)


@unit_of_work
def delete_assignment(assignment: Assignment, *, actor: Person) -> None:
    _require_say_over(assignment.project_id, actor, "assign", "models")
    delete_configuration(assignment, actor=actor)


def remember_arms(project_id: UUID, arms: list[Arm], *, actor: Person) -> None:
    """The arms last named for a project are its own, unless someone has made an assignment."""
    assignments = Assignment.objects.filter(Q(project=None) | Q(project_id=project_id))
    chosen = assignments.filter(is_remembered=False).exists()
    may_assign = actor.has_scope(Scope.CONFIGURE) and has_role(actor, project_id, Role.ADMIN)
    if arms and not chosen and may_assign:
        assignment = assignments.first() or Assignment(project_id=project_id, is_remembered=True)
        assignment.arms = arm_list.dump_python(arms, mode="json")
        save_configuration(assignment, actor=actor)


@unit_of_work
def save_cap(cap: Cap, *, actor: Person) -> Cap:
    _require_say_over(cap.project_id, actor, "set", "caps")
    events.publish(CapsChanged())
    return save_configuration(cap, actor=actor)


@unit_of_work
def delete_cap(cap: Cap, *, actor: Person) -> None:
    _require_say_over(cap.project_id, actor, "remove", "caps")
    events.publish(CapsChanged())
    delete_configuration(cap, actor=actor)


@unit_of_work
def set_budget_limit(budget: Budget, limit: Limit, *, actor: Person) -> Budget:
    """A part that the limit leaves out stays as it is."""
    if limit.usd is not None:
        if not 0 < limit.usd <= MAX_BUDGET_USD:
            most = f"${MAX_BUDGET_USD:,}"
            raise Invalid("bad_budget", f"A budget is more than $0 and at most {most}.")
        budget.limit_usd = limit.usd
    if limit.tokens is not None:
        if not 0 < limit.tokens <= MAX_BUDGET_TOKENS:
            raise Invalid("bad_budget", f"A budget is from 1 to {MAX_BUDGET_TOKENS:,} tokens.")
        budget.limit_tokens = limit.tokens
    budget.save(update_fields=None if budget._state.adding else ["limit_usd", "limit_tokens"])
    limits = {"limit_usd": budget.limit_usd, "limit_tokens": budget.limit_tokens}
    audit.append(actor, "budget.set", budget=budget.id, **limits)
    return budget
