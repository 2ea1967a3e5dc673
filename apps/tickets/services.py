from collections.abc import Sequence

from django.db.models import Max, Q

from apps.audit import services as audit
from apps.core import events
from apps.core.actors import SYSTEM, Actor
from apps.core.errors import Invalid
from apps.core.locks import lock_until_commit
from apps.core.text import digest, storable
from apps.core.unit import unit, unit_of_work
from apps.orgs.access import Person
from apps.orgs.configuration import save_configuration
from apps.orgs.models import Scope
from apps.projects.access import require_role
from apps.projects.models import Environment, Project, Role
from apps.tickets.backlog import BadBacklog, Draft, in_order
from apps.tickets.contract import trackers
from apps.tickets.events import TicketUnblocked
from apps.tickets.models import MAX_TICKET_CHARACTERS, Comment, Ticket, Tracker
from apps.tickets.selectors import open_predecessors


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
        environment.tracker = save_configuration(built_in, actor=actor, scope=Scope.RUN)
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


def file_sub_tickets(parent: Ticket, drafts: Sequence[Draft]) -> list[Ticket]:
    """In the parent's own tracker, each after its blockers. A key is filed only once.

    Those filed earlier that are still open come back too, since others may wait for them.
    """
    if drafts and parent.parent_id:
        message = f"{parent.name} is a sub-ticket, and is not split again. Give no sub-tickets."
        raise BadBacklog("already_split", message)
    tracker = trackers[parent.tracker.kind]
    for draft in in_order(drafts):
        if not parent.children.filter(key=draft.key).exists():
            tracker.file(parent, draft)
    wanted = Q(key__in=[draft.key for draft in drafts]) | Q(status=Ticket.Status.OPEN)
    return list(parent.children.filter(wanted).order_by("number"))


@unit_of_work
def enter_sub_ticket(parent: Ticket, draft: Draft, *, known: Ticket | None = None) -> Ticket:
    """`known` is our record of it, if an outside tracker's news has made one first."""
    lock_until_commit(f"tickets:{parent.project_id}")
    ticket = known or _enter(parent.tracker, SYSTEM, title=draft.title, body=draft.body)
    ticket.parent, ticket.key, ticket.follows = parent, draft.key, list(draft.blocked_by)
    ticket.priority, ticket.blockers = parent.priority, open_predecessors(ticket)
    ticket.save(update_fields=["parent", "key", "follows", "priority", "blockers"])
    audit.append(SYSTEM, "ticket.split", ticket=parent.id, sub_ticket=ticket.id)
    return ticket


def _enter(tracker: Tracker, actor: Actor, *, title: str, body: str) -> Ticket:
    last = tracker.project.tickets.aggregate(last=Max("number", default=0))["last"]
    ticket = Ticket.objects.create(
        project=tracker.project,
        tracker=tracker,
        number=last + 1,
        title=storable(title.strip()),
        body=storable(body),
        reporter=actor.membership if isinstance(actor, Person) else None,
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
    tracker.comment(ticket, key=key, text=comment, closes=True)
    tracker.close(ticket)
    mark_closed(ticket)


def mark_closed(ticket: Ticket) -> None:
    with unit():
        if ticket.parent_id:  # Or two that close at once could each put the other back.
            lock_until_commit(f"tickets:{ticket.project_id}")
        still_open = Ticket.objects.filter(id=ticket.id, status=Ticket.Status.OPEN)
        if still_open.update(status=Ticket.Status.CLOSED):
            audit.append(SYSTEM, "ticket.closed", ticket=ticket.id)
            _clear_the_way(ticket)


def _clear_the_way(closed: Ticket) -> None:
    if closed.parent is None:
        return
    for dependant in closed.parent.children.filter(follows__contains=[closed.key]):
        dependant.blockers = [name for name in dependant.blockers if name != closed.name]
        dependant.save(update_fields=["blockers"])
        events.publish(TicketUnblocked(dependant.id))
