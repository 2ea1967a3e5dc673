from dataclasses import dataclass, field
from decimal import Decimal
from uuid import UUID

from django.db.models import Q

from apps.audit import services as audit
from apps.core.errors import Invalid
from apps.core.locks import lock_until_commit
from apps.core.tenancy import require_org_id
from apps.core.text import digest
from apps.core.unit import unit_of_work
from apps.core.validation import validate
from apps.orgs.access import Person, require_operator, require_org_admin
from apps.orgs.configuration import delete_configuration, save_configuration
from apps.orgs.services import set_secret
from apps.profiles.arms import Arm, arm_list
from apps.profiles.models import Assignment, Budget, Profile
from apps.profiles.preflight import check_model
from apps.profiles.providers import PROVIDERS
from apps.profiles.selectors import key_for
from apps.projects.access import has_role, require_role
from apps.projects.models import Role

MAX_BUDGET_USD = 100_000


@dataclass(frozen=True)
class ModelChoice:
    """A model as a person names it on the command line."""

    provider: str
    model: str
    base_url: str = ""
    api_key: str = field(default="", repr=False)

    @property
    def profile_name(self) -> str:
        return f"{self.provider}:{self.model}" + (f" at {self.base_url}" if self.base_url else "")

    @property
    def secret_name(self) -> str:
        """A key is kept per server, so that one is never sent to another's."""
        server = f"-{digest(self.base_url)[:8]}" if self.base_url else ""
        return f"{self.provider}{server}-api-key"


@unit_of_work
def save_profile(profile: Profile, *, actor: Person) -> Profile:
    require_org_admin(actor, "manage model profiles")
    return save_configuration(profile, actor=actor, operator_fields=["base_url"])


@unit_of_work
def delete_profile(profile: Profile, *, actor: Person) -> None:
    require_org_admin(actor, "manage model profiles")
    delete_configuration(profile, actor=actor)


def _require_say_over(assignment: Assignment, actor: Person) -> None:
    if assignment.project_id:
        require_role(actor, assignment.project_id, Role.ADMIN, "assign its models")
    else:
        require_org_admin(actor, "assign the org's models")


@unit_of_work
def save_assignment(assignment: Assignment, *, actor: Person) -> Assignment:
    _require_say_over(assignment, actor)
    return save_configuration(assignment, actor=actor)


@unit_of_work
def delete_assignment(assignment: Assignment, *, actor: Person) -> None:
    _require_say_over(assignment, actor)
    delete_configuration(assignment, actor=actor)


def assign_if_unassigned(project_id: UUID, arms: list[Arm], *, actor: Person) -> None:
    """The first arms named for a project become its own, unless some scope already has a say."""
    assigned = Assignment.objects.filter(Q(project=None) | Q(project_id=project_id)).exists()
    if arms and not assigned and has_role(actor, project_id, Role.ADMIN):
        stored = arm_list.dump_python(arms, mode="json")
        save_assignment(Assignment(project_id=project_id, arms=stored), actor=actor)


@unit_of_work
def set_budget_limit(budget: Budget, limit_usd: Decimal, *, actor: Person) -> Budget:
    if not 0 < limit_usd <= MAX_BUDGET_USD:
        raise Invalid("bad_budget", f"A budget is more than $0 and at most ${MAX_BUDGET_USD:,}.")
    budget.limit_usd = limit_usd
    budget.save(update_fields=None if budget._state.adding else ["limit_usd"])
    audit.append(actor, "budget.set", budget=budget.id, limit_usd=limit_usd)
    return budget


def _profile_for(choice: ModelChoice) -> Profile:
    stored = Profile.objects.filter(org_id=require_org_id(), name=choice.profile_name).first()
    profile = stored or Profile(
        name=choice.profile_name,
        provider=choice.provider,
        model=choice.model,
        base_url=choice.base_url,
        auth_mode=Profile.Auth.NONE if choice.base_url else Profile.Auth.API_KEY,
        secret_name=choice.secret_name,
    )
    if choice.api_key:
        profile.auth_mode, profile.secret_name = Profile.Auth.API_KEY, choice.secret_name
    return profile


def check_choice(choice: ModelChoice, *, actor: Person) -> None:
    """Ask the provider whether this key and this model will do. Nothing is stored."""
    if choice.provider not in PROVIDERS:
        raise Invalid(
            "unknown_provider",
            f"There is no provider {choice.provider!r}. Use one of {', '.join(PROVIDERS)}; "
            "`local` with --base-url is any OpenAI-compatible server.",
        )
    profile = _profile_for(choice)
    if profile._state.adding or choice.api_key:
        require_org_admin(actor, "add a model or a key")
    if profile._state.adding and choice.base_url:
        require_operator(actor, "use a model at another URL")
    validate(profile, uniqueness=False)
    variable = PROVIDERS[choice.provider].key_variables[0]
    if (key := choice.api_key or key_for(profile.access())) is None:
        raise Invalid("no_key", f"There is no key for {choice.provider}. Set {variable}.")
    if not (key.isascii() and key.isprintable()):
        raise Invalid("wrong_key", f"The key holds characters that no key has. Check {variable}.")
    check_model(profile.access(), key=key)


@unit_of_work
def adopt_choice(choice: ModelChoice, *, actor: Person) -> Profile:
    """Keep a checked choice as a profile, with its key as a secret."""
    lock_until_commit(f"profiles:{require_org_id()}")
    profile = _profile_for(choice)
    if choice.api_key:
        set_secret(actor=actor, name=profile.secret_name, value=choice.api_key)
    return (
        save_profile(profile, actor=actor) if profile._state.adding or choice.api_key else profile
    )
