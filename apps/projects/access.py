"""Who may see a project, and who may do what in it."""

from uuid import UUID

from django.db.models import Q, QuerySet

from apps.core.errors import Forbidden, NotFound
from apps.orgs.access import Person
from apps.projects.models import Project, ProjectMember, Role


def projects_for(person: Person) -> QuerySet[Project]:
    if person.is_org_admin:
        return Project.objects.all()
    return Project.objects.filter(members__member=person.membership)


def visible_to(person: Person) -> Q:
    """For rows with an optional project: the whole org's, and those of the person's projects."""
    return Q(project=None) | Q(project__in=projects_for(person))


def projects_with_role(person: Person, least: Role) -> QuerySet[Project]:
    if person.is_org_admin:
        return Project.objects.all()
    enough = Role.values[Role.values.index(least) :]
    return Project.objects.filter(members__member=person.membership, members__role__in=enough)


def role_in(person: Person, project_id: UUID) -> Role | None:
    """An org's admins own all of its projects."""
    if person.is_org_admin:
        return Role.OWNER
    held = ProjectMember.objects.filter(project_id=project_id, member=person.membership).first()
    return Role(held.role) if held else None


def has_role(person: Person, project_id: UUID, least: Role) -> bool:
    role = role_in(person, project_id)
    return role is not None and Role.values.index(role) >= Role.values.index(least)


def require_role(actor: Person, project_id: UUID, least: Role, to: str) -> None:
    if has_role(actor, project_id, least):
        return
    if role_in(actor, project_id) is None:
        raise NotFound("project")
    raise Forbidden("role_required", f"You need the {least} role in this project to {to}.")
