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
from apps.projects.models import Environment, Project, Role
from apps.tickets.contract import trackers
from apps.tickets.models import MAX_TICKET_CHARACTERS, Comment, Ticket, Tracker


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
    return _enter(environment.tracker, actor, title=title, body=body)


@unit_of_work
def take_in_ticket(*, actor: Person, project: Project, kind: str, title: str, body: str) -> Ticket:
    """Our record of a ticket that lives in an outside tracker."""
    require_role(actor, project.id, Role.MEMBER, "start a run")
    lock_until_commit(f"tickets:{project.id}")
    tracker = project.trackers.filter(kind=kind).first()
    tracker = tracker or save_configuration(
        Tracker(project=project, name=kind.title(), kind=kind), actor=actor
    )
    return _enter(tracker, actor, title=title, body=body)


def _enter(tracker: Tracker, actor: Person, *, title: str, body: str) -> Ticket:
    last = tracker.project.tickets.aggregate(last=Max("number", default=0))["last"]
    ticket = Ticket.objects.create(
        project=tracker.project,
        tracker=tracker,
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


@unit_of_work
def reword_ticket(ticket: Ticket, *, actor: Person, title: str, body: str) -> None:
    """Take in an edit made in an outside tracker, on the word of someone who may steer."""
    title, body = storable(title.strip()), storable(body)
    if (title, body) != (ticket.title, ticket.body):
        ticket.title, ticket.body = title, body
        ticket.save(update_fields=["title", "body"])
        audit.append(
            actor, "ticket.reworded", ticket=ticket.id, title=digest(title), body=digest(body)
        )


@unit_of_work
def add_comment(ticket: Ticket, *, actor: Person, key: str, text: str) -> bool:
    """Keep a person's words for the agents to come. Returns whether they are new."""
    comment, is_new = Comment.objects.get_or_create(
        ticket=ticket, key=digest(key), defaults={"text": storable(text), "author": actor.member}
    )
    if is_new:
        audit.append(actor, "ticket.commented", ticket=ticket.id, text=digest(comment.text))
    return is_new


def is_still_open(ticket: Ticket) -> bool:
    return trackers[ticket.tracker.kind].is_open(ticket)


def close_ticket(ticket: Ticket, *, key: str, comment: str) -> None:
    tracker = trackers[ticket.tracker.kind]
    tracker.comment(ticket, key=key, text=comment)
    tracker.close(ticket)
    mark_closed(ticket)


def mark_closed(ticket: Ticket) -> None:
    with unit():
        still_open = Ticket.objects.filter(id=ticket.id, status=Ticket.Status.OPEN)
        if still_open.update(status=Ticket.Status.CLOSED):
            audit.append(SYSTEM, "ticket.closed", ticket=ticket.id)
