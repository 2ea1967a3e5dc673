"""Any outside tracker, as the rest of the platform sees one."""

from uuid import uuid5

from apps.core import events
from apps.core.locks import lock
from apps.core.unit import unit
from apps.integrations.contract import TrackerAdapter, services
from apps.integrations.events import ConnectionHasWork
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Connection, Issue, Phase
from apps.tickets.builtin import BuiltInTracker
from apps.tickets.models import Ticket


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


class HostedTracker(BuiltInTracker):
    """Our own record is kept too, and is all there is once the connection has been removed."""

    def comment(self, ticket: Ticket, *, key: str, text: str) -> None:
        if issue := Issue.objects.filter(ticket=ticket).first():
            say(issue, key, Message(Tone.RESULT, "The work is done.", text))
        super().comment(ticket, key=key, text=text)

    def close(self, ticket: Ticket) -> None:
        if issue := Issue.objects.filter(ticket=ticket).first():
            move(issue, Phase.DONE)
            wake_dependants(issue.connection, issue.external_id)

    def is_open(self, ticket: Ticket) -> bool:
        if (issue := Issue.objects.filter(ticket=ticket).first()) is None:
            return True
        state = adapter_of(issue.connection).read(issue.external_id)
        return state is not None and state.is_open
