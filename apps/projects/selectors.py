from contextlib import suppress
from uuid import UUID

from django.db.models import Q, QuerySet

from apps.core.errors import NotFound
from apps.core.text import one_line
from apps.orgs.access import Person
from apps.projects.access import projects_for
from apps.projects.models import Environment, Project, ProjectMember


def project_named(person: Person, slug_or_id: str) -> Project:
    named = Q(slug=slug_or_id)
    with suppress(ValueError):
        named |= Q(id=UUID(slug_or_id))
    if (project := projects_for(person).filter(named).first()) is None:
        raise NotFound(f"project ({one_line(slug_or_id, 80)})")
    return project


def project_members_for(person: Person) -> QuerySet[ProjectMember]:
    return ProjectMember.objects.filter(project__in=projects_for(person))


def environments_for(person: Person) -> QuerySet[Environment]:
    return Environment.objects.filter(project__in=projects_for(person))


def environment_named(person: Person, *, project: str, name: str) -> Environment:
    environment = environments_for(person).filter(project__slug=project, name=name).first()
    if environment is None:
        raise NotFound(f"project and environment ({project}/{name})")
    return environment
