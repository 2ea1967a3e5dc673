from django.db.models import QuerySet

from apps.orgs.access import Person
from apps.projects.access import projects_for
from apps.tickets.models import Ticket, Tracker


def trackers_for(person: Person) -> QuerySet[Tracker]:
    return Tracker.objects.filter(project__in=projects_for(person))


def tickets_for(person: Person) -> QuerySet[Ticket]:
    return Ticket.objects.filter(project__in=projects_for(person)).defer("body")


def open_predecessors(ticket: Ticket) -> list[str]:
    """The names of the sub-tickets that it was filed behind, and that are still open."""
    if not ticket.follows:
        return []
    before = Ticket.objects.filter(parent=ticket.parent_id, key__in=ticket.follows)
    return [each.name for each in before.filter(status=Ticket.Status.OPEN).order_by("number")]
