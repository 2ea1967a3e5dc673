"""Any outside tracker, as the rest of the platform sees one."""

from uuid import uuid5

from apps.core import events
from apps.core.errors import Problem
from apps.core.locks import lock
from apps.core.text import one_line
from apps.core.unit import unit, unit_of_work
from apps.integrations.contract import IssueState, Part, TrackerAdapter, services
from apps.integrations.events import ConnectionHasWork
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Connection, Issue, Phase
from apps.integrations.tickets import web_address
from apps.tickets.backlog import Draft
from apps.tickets.builtin import BuiltInTracker
from apps.tickets.models import Ticket
from apps.tickets.services import enter_sub_ticket
from apps.workflows.intake import lock_intake


def adapter_of(connection: Connection) -> TrackerAdapter:
    make = services[connection.service].tracker
    assert make is not None
    return make(connection)


def say(issue: Issue, topic: str, message: Message) -> None:
    """Post a message, unless its topic has had one in this thread."""
    key = uuid5(issue.id, f"{issue.thread} {topic}")
    adapter_of(issue.connection).post(issue, key=key, message=message)


def move(issue: Issue, phase: Phase) -> None:
    with lock(f"status:{issue.id}"):  # Or a late `review` could land on top of `done`.
        adapter_of(issue.connection).set_status(issue, phase)
        issue.phase = phase
        issue.save(update_fields=["phase"])


def wake_dependants(connection: Connection, issue_id: str) -> None:
    """A blocker's closing changes nothing that polling would see on the issues that it blocks."""
    with unit():
        if connection.issues.filter(blocker_ids__contains=[issue_id]).update(read_at=None):
            events.publish(ConnectionHasWork(connection.id))


def _part_of(parent: Issue, draft: Draft) -> Part:
    before = Issue.objects.filter(ticket__parent=parent.ticket_id, ticket__key__in=draft.blocked_by)
    blockers = list(before.order_by("created_at"))
    order = f" Blocked by {', '.join(map(str, blockers))}." if blockers else ""
    return Part(
        key=uuid5(parent.id, f"part {draft.key}"),
        title=draft.title,
        description=Message(Tone.PROGRESS, f"Part of {parent}.{order}", draft.body),
        blocker_ids=tuple(each.external_id for each in blockers),
    )


@unit_of_work
def _take_in(above: Issue, parent: Ticket, draft: Draft, state: IssueState) -> Ticket:
    lock_intake()
    reference = one_line(state.reference, 300)
    issue, _ = above.connection.issues.get_or_create(
        external_id=state.id, defaults={"source": above.source, "reference": reference}
    )
    ticket = issue.ticket = enter_sub_ticket(parent, draft, known=issue.ticket)
    issue.blocker_ids = [each.id for each in state.blockers if each.is_open]
    issue.save(update_fields=["ticket", "blocker_ids"])
    ticket.reference, ticket.url = reference, web_address(state.url)
    ticket.save(update_fields=["reference", "url"])
    return ticket


class HostedTracker(BuiltInTracker):
    """Our own record is kept too, and is all there is once the connection has been removed."""

    def comment(self, ticket: Ticket, *, key: str, text: str, closes: bool = False) -> None:
        if issue := Issue.objects.filter(ticket=ticket).first():
            heading = "The work is done." if closes else "The run has this to say."
            say(issue, key, Message(Tone.RESULT, heading, text))
        super().comment(ticket, key=key, text=text)

    def file(self, parent: Ticket, draft: Draft) -> Ticket:
        if (above := Issue.objects.filter(ticket=parent).first()) is None:
            return super().file(parent, draft)
        adapter = adapter_of(above.connection)
        if (state := adapter.read(adapter.file(above, _part_of(above, draft)))) is None:
            message = f"The sub-issue `{draft.key}` of {above} was deleted as soon as it was filed."
            raise Problem("sub_issue_gone", f"{message} Restore it, then retry.")
        return _take_in(above, parent, draft, state)

    def close(self, ticket: Ticket) -> None:
        if issue := Issue.objects.filter(ticket=ticket).first():
            move(issue, Phase.DONE)
            wake_dependants(issue.connection, issue.external_id)

    def is_open(self, ticket: Ticket) -> bool:
        if (issue := Issue.objects.filter(ticket=ticket).first()) is None:
            return True
        state = adapter_of(issue.connection).read(issue.external_id)
        return state is not None and state.is_open
