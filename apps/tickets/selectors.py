from django.db.models import QuerySet

from apps.orgs.access import Person
from apps.projects.access import projects_for
from apps.tickets.models import Ticket, Tracker


def trackers_for(person: Person) -> QuerySet[Tracker]:
    return Tracker.objects.filter(project__in=projects_for(person))


def tickets_for(person: Person) -> QuerySet[Ticket]:
    return Ticket.objects.filter(project__in=projects_for(person)).defer("body")
