"""Reading an issue from its tracker, and bringing its ticket and its run in line with it."""

from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.core import events
from apps.core.text import one_line
from apps.core.unit import unit
from apps.integrations.acts import Weighing
from apps.integrations.contract import IssueState
from apps.integrations.hosted_tracker import adapter_of, wake_dependants
from apps.integrations.models import Connection, Delivery, Issue
from apps.integrations.readings import Subject
from apps.integrations.selectors import live_run_of
from apps.integrations.tickets import facts_of
from apps.tickets.models import Ticket
from apps.tickets.selectors import open_predecessors
from apps.tickets.services import mark_closed
from apps.workflows.events import RunCanAdvance
from apps.workflows.outside import follow_closed_ticket


def look_at(subject: Subject, delivery: Delivery) -> str:
    """Returns what came of it, for the delivery log."""
    connection = delivery.connection
    wake_dependants(connection, subject.id)
    if not connection.issues.filter(external_id=subject.id).exists():
        if subject.place and not connection.sources.filter(key__iexact=subject.place).exists():
            return _not_bound(connection, subject.place)
        if not subject.may_start:
            return "It has no run, and this starts none."
    return sync(connection, subject.id, delivery)


def _not_bound(connection: Connection, place: str) -> str:
    command = f"rensei connect {connection.service} --bind"
    return f"{one_line(place, 100)} is bound to no environment. Bind it with `{command}`."


def sync(connection: Connection, issue_id: str, delivery: Delivery | None = None) -> str:
    asked_at = timezone.now()
    state = adapter_of(connection).read(issue_id)
    issue = connection.issues.filter(external_id=state.id if state else issue_id).first()
    if state is None:
        return _end(issue, "It is gone.") if issue else "It is gone."
    sources = list(connection.sources.filter(key__in=state.places).exclude(bindings=None))
    if issue is None:
        if not sources:
            return _not_bound(connection, ", ".join(state.places) or "It")
        issue = Issue(connection=connection, source=sources[0], external_id=state.id)
    issue.reference, issue.read_at = one_line(state.reference, 300), asked_at
    issue.blocker_ids = [each.id for each in state.blockers if each.is_open]
    with unit():
        issue.save(update_fields=None if issue._state.adding else _READ_FIELDS)
        _update_ticket(issue, state)
    ending = "" if state.is_open else _end(issue, f"{issue} is closed.")
    weighing = Weighing(issue, state, sources, again=bool(delivery and delivery.replays))
    outcomes = weighing.weigh_new_acts()
    if delivery:
        delivery.run = weighing.run or delivery.run
    return ending or " ".join(outcomes) or weighing.why_nothing_happened()


_READ_FIELDS = ["reference", "read_at", "blocker_ids"]


def _update_ticket(issue: Issue, state: IssueState) -> None:
    """Its words are not taken from here: anyone may have edited them since it was assigned."""
    facts = facts_of(state) | ({"status": Ticket.Status.OPEN} if state.is_open else {})
    if issue.ticket and (before := open_predecessors(issue.ticket)):  # Some cannot link them.
        facts["blockers"] = list(dict.fromkeys([*facts["blockers"], *before]))
    stale = Ticket.objects.filter(issue=issue).exclude(**facts)
    if stale.update(**facts) and (run := live_run_of(issue)):
        events.publish(RunCanAdvance(run.id))


def _end(issue: Issue, fact: str) -> str:
    wake_dependants(issue.connection, issue.external_id)
    Issue.objects.filter(id=issue.id).update(awaits_choice=False, read_at=timezone.now())
    if issue.ticket:  # First, so that whoever hears that its run has ended finds it closed.
        mark_closed(issue.ticket)
    cancelled = (run := live_run_of(issue)) and follow_closed_ticket(run.id)
    return f"{fact} Its run is cancelled." if cancelled else fact


def watched(connection: Connection) -> QuerySet[Issue]:
    """Those on which a run is under way, a question is open, or a parent may be waiting."""
    running = connection.issues.filter(ticket__runs__isnull=False, ticket__runs__ended_at=None)
    awaited = Q(ticket__parent__status=Ticket.Status.OPEN, ticket__status=Ticket.Status.OPEN)
    return connection.issues.filter(Q(awaits_choice=True) | Q(id__in=running) | awaited)


def reread_next(connection: Connection) -> bool:
    """Returns whether one was due."""
    if (issue := connection.issues.filter(read_at=None).first()) is None:
        return False
    try:
        sync(connection, issue.external_id)
    finally:  # If it failed, polling comes round to it again.
        Issue.objects.filter(id=issue.id, read_at=None).update(read_at=timezone.now())
    return True
