from itertools import count

from django.utils.text import slugify

from apps.core.unit import unit_of_work
from apps.orgs.access import Person, require_org_admin
from apps.orgs.configuration import delete_configuration, save_configuration
from apps.projects.access import require_role
from apps.projects.models import Environment, Project, ProjectMember, Role
from apps.projects.provisions import secrets_of


@unit_of_work
def save_project(project: Project, *, actor: Person) -> Project:
    """Write a project. A new one gets its `default` environment."""
    if not project._state.adding:
        require_role(actor, project.id, Role.ADMIN, "rename it")
        return save_configuration(project, actor=actor)
    require_org_admin(actor, "create a project")
    project.slug = project.slug or _free_slug(project.name)
    save_configuration(project, actor=actor)
    save_configuration(Environment(org_id=project.org_id, project=project), actor=actor)
    return project


def _free_slug(name: str) -> str:
    stem = slugify(name)[:60] or "project"
    taken = set(Project.objects.filter(slug__startswith=stem).values_list("slug", flat=True))
    slugs = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(slug for slug in slugs if slug not in taken)


def create_project_named(name: str, *, actor: Person) -> Project:
    """A new project, under the first free slug that its name suggests."""
    slug = _free_slug(name)
    return save_project(Project(name=name[:200] or slug, slug=slug), actor=actor)


def _require_say_over(held: ProjectMember, actor: Person) -> None:
    was_owner = ProjectMember.objects.filter(id=held.id, role=Role.OWNER).exists()
    if was_owner or held.role == Role.OWNER:
        require_role(actor, held.project_id, Role.OWNER, "make or change an owner")
    require_role(actor, held.project_id, Role.ADMIN, "manage its members")


@unit_of_work
def save_project_member(held: ProjectMember, *, actor: Person) -> ProjectMember:
    _require_say_over(held, actor)
    return save_configuration(held, actor=actor)


@unit_of_work
def remove_project_member(held: ProjectMember, *, actor: Person) -> None:
    _require_say_over(held, actor)
    delete_configuration(held, actor=actor)


@unit_of_work
def save_environment(environment: Environment, *, actor: Person) -> Environment:
    require_role(actor, environment.project_id, Role.ADMIN, "change its environments")
    stored = Environment.objects.filter(id=environment.id).first() or Environment()
    save_configuration(environment, actor=actor, operator_fields=["toolchain", "private_addresses"])
    # Whoever says where a secret goes can read it there.
    if environment.declaration.secret_uses - stored.declaration.secret_uses:
        require_org_admin(actor, "give a secret to tests or to a registry")
        secrets_of(environment.declaration, org_id=environment.org_id)
    return environment
