from django.db.models import Max

from apps.audit import services as audit
from apps.core.actors import SYSTEM
from apps.core.errors import Invalid
from apps.core.locks import lock_until_commit
from apps.core.text import digest, storable
from apps.core.unit import unit, unit_of_work
from apps.orgs.access import Person
from apps.orgs.configuration import save_configuration
from apps.projects.access import require_role
from apps.projects.models import Environment, Role
from apps.tickets.contract import trackers
from apps.tickets.models import MAX_TICKET_CHARACTERS, Ticket, Tracker


@unit_of_work
def save_tracker(tracker: Tracker, *, actor: Person) -> Tracker:
    require_role(actor, tracker.project_id, Role.ADMIN, "manage its trackers")
    trackers.require(tracker.kind)
    return save_configuration(tracker, actor=actor)


@unit_of_work
def file_ticket(*, actor: Person, environment: Environment, title: str, body: str = "") -> Ticket:
    """File a ticket in the environment's tracker. With none bound, the built-in one is."""
    require_role(actor, environment.project_id, Role.MEMBER, "file a ticket")
    if not title.strip():
        raise Invalid("empty_title", "A ticket needs a title. Say in a line what should change.")
    if len(title) + len(body) > MAX_TICKET_CHARACTERS:
        raise Invalid(
            "ticket_too_large",
            f"A ticket holds at most {MAX_TICKET_CHARACTERS:,} characters. "
            "Put the bulk in the repository and name the file.",
        )
    lock_until_commit(f"tickets:{environment.project_id}")
    environment.refresh_from_db(fields=["tracker"])
    if environment.tracker is None:
        built_in = Tracker(project=environment.project, name="Built-in")
        environment.tracker = save_configuration(built_in, actor=actor)
        environment.save(update_fields=["tracker"])
    last = environment.project.tickets.aggregate(last=Max("number", default=0))["last"]
    ticket = Ticket.objects.create(
        project=environment.project,
        tracker=environment.tracker,
        number=last + 1,
        title=storable(title.strip()),
        body=storable(body),
        reporter=actor.membership,
    )
    audit.append(
        actor,
        "ticket.filed",
        ticket=ticket.id,
        title=digest(ticket.title),
        body=digest(ticket.body),
    )
    return ticket


def close_ticket(ticket: Ticket, *, key: str, comment: str) -> None:
    tracker = trackers[ticket.tracker.kind]
    tracker.comment(ticket, key=key, text=comment)
    tracker.close(ticket)
    with unit():
        still_open = Ticket.objects.filter(id=ticket.id, status=Ticket.Status.OPEN)
        if still_open.update(status=Ticket.Status.CLOSED):
            audit.append(SYSTEM, "ticket.closed", ticket=ticket.id)
