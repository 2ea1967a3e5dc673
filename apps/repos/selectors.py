from django.db.models import QuerySet

from apps.orgs.access import Person
from apps.projects.access import projects_for
from apps.repos.models import PullRequest, Repository


def repositories_for(person: Person) -> QuerySet[Repository]:
    return Repository.objects.filter(project__in=projects_for(person))


def pull_requests_for(person: Person) -> QuerySet[PullRequest]:
    return PullRequest.objects.filter(repository__in=repositories_for(person))
