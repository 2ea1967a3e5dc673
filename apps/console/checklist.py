"""What stands between a person and their first ticket, read from what the org has now."""

from dataclasses import dataclass

from django.urls import reverse

from apps.orgs.access import Person
from apps.orgs.models import OrgRole
from apps.orgs.selectors import members_for, secrets_for
from apps.profiles.selectors import assignments_for, profiles_for
from apps.projects.access import projects_with_role
from apps.projects.models import Environment, Role
from apps.projects.selectors import environments_for
from apps.workflows.intake import what_is_missing

_NAMES_TO_ASK = 3


@dataclass(frozen=True)
class Chore:
    name: str
    url: str
    is_done: bool


@dataclass(frozen=True)
class Checklist:
    project: list[Chore]
    model: list[Chore]
    slug: str
    """Of the project that is nearest to being ready."""
    obstacle: str
    """Why a run could not start though every chore is done."""
    ask: list[str]
    """The org's admins, unless the person is one."""
    is_operator: bool

    @property
    def has_project(self) -> bool:
        return all(chore.is_done for chore in self.project)

    @property
    def has_model(self) -> bool:
        return self.model[-1].is_done and not self.obstacle


def checklist_for(person: Person) -> Checklist:
    environments = environments_where_tickets_start(person)
    nearest = max(environments, key=_progress_of, default=None)
    project, model = _project_chores(nearest), _model_chores(person, nearest)
    may_be_ready = project[-1].is_done and model[-1].is_done
    return Checklist(
        project=project,
        model=model,
        slug=nearest.project.slug if nearest else "SLUG",
        obstacle=" ".join(what_is_missing(nearest, None)) if nearest and may_be_ready else "",
        ask=[] if person.is_org_admin else _admins_of_the_org(person),
        is_operator=person.is_operator,
    )


def environments_where_tickets_start(person: Person) -> list[Environment]:
    theirs = environments_for(person).filter(project__in=projects_with_role(person, Role.MEMBER))
    return list(theirs.select_related("project").order_by("project__slug", "name"))


def _progress_of(environment: Environment) -> tuple[bool, bool]:
    return environment.repository_id is not None, bool(environment.test_command.strip())


def _project_chores(environment: Environment | None) -> list[Chore]:
    has_repository = environment is not None and environment.project.repositories.exists()
    settings = (
        reverse("admin:projects_environment_change", args=[environment.id])
        if environment
        else reverse("admin:projects_environment_changelist")
    )
    is_bound = environment is not None and all(_progress_of(environment))
    return [
        Chore("Add a project", reverse("admin:projects_project_add"), environment is not None),
        Chore("Add its repository", reverse("admin:repos_repository_add"), has_repository),
        Chore("Bind it, with a test command", settings, is_bound),
    ]


def _model_chores(person: Person, environment: Environment | None) -> list[Chore]:
    scopes = {None, environment and environment.project_id}
    is_assigned = any(each.project_id in scopes for each in assignments_for(person))
    has_profile = is_assigned or profiles_for(person).filter(is_active=True).exists()
    has_key = has_profile or secrets_for(person).exists()
    return [
        Chore("Store the provider's key", reverse("admin:orgs_secret_add"), has_key),
        Chore("Add a profile", reverse("admin:profiles_profile_add"), has_profile),
        Chore("Assign it", reverse("admin:profiles_assignment_add"), is_assigned),
    ]


def _admins_of_the_org(person: Person) -> list[str]:
    admins = members_for(person).filter(role__in=[OrgRole.OWNER, OrgRole.ADMIN], is_active=True)
    names = admins.order_by("created_at").values_list("user__username", flat=True)
    return list(names[:_NAMES_TO_ASK]) or ["an operator"]
