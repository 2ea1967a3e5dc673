from django.db.models import QuerySet

from apps.core.errors import NotFound
from apps.orgs.access import Person
from apps.projects.access import projects_for
from apps.projects.models import Environment, ProjectMember


def project_members_for(person: Person) -> QuerySet[ProjectMember]:
    return ProjectMember.objects.filter(project__in=projects_for(person))


def environments_for(person: Person) -> QuerySet[Environment]:
    return Environment.objects.filter(project__in=projects_for(person))


def environment_named(person: Person, *, project: str, name: str) -> Environment:
    environment = environments_for(person).filter(project__slug=project, name=name).first()
    if environment is None:
        raise NotFound(f"project and environment ({project}/{name})")
    return environment
