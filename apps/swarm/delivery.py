"""Getting mail to its agent, and keeping the evidence of how far each message has come.

An agent pulls with a tool, or its runner pushes. Either makes a message `nudged`. It is offered
again until it is `live`: acknowledged by the agent, or seen by the runner in a call to its model.
"""

from collections.abc import Collection
from datetime import timedelta
from itertools import takewhile
from typing import Any
from uuid import UUID

from django.db.models import QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from apps.core.wakeups import wake
from apps.runner.harnesses import HARNESSES
from apps.sessions.models import Session
from apps.swarm import selectors
from apps.swarm.mailbox import size_of
from apps.swarm.models import Agent, Message, Task

PAGE_MESSAGES, PAGE_BYTES = 20, 20_000
_PUSH_WHAT_WAS_PULLED_AFTER = timedelta(seconds=30)


def pull(agent: Agent) -> list[Message]:
    """The oldest unread messages: as many as a harness shows of one tool's result."""
    unread = selectors.unread_by(agent.id).select_related("sender")
    page, room = list[Message](), PAGE_BYTES
    for message in unread[:PAGE_MESSAGES]:
        if (room := room - size_of(message.text)) < 0 and page:
            break
        message.recipient, message.nudged_at = agent, message.nudged_at or timezone.now()
        page.append(message)
    note_pulled(agent, [message.id for message in page])
    return page


def note_pulled(agent: Agent, message_ids: Collection[UUID]) -> None:
    pulled = selectors.unread_by(agent.id).filter(id__in=message_ids)
    _nudge(pulled, pulled_at=timezone.now(), announced=True)


def announce(agent: Agent) -> int:
    """How many messages no tool has returned yet. They cut no further wait short."""
    return selectors.unread_by(agent.id).filter(pulled_at=None).update(announced=True)


def push(session: Session, *, held: Collection[str]) -> list[Message]:
    """What the runner is to give to its agent, in order, after the messages that it holds."""
    unacknowledged = Message.objects.filter(recipient_id=session.origin, live_at=None)
    mail = list(unacknowledged.order_by("number")[:PAGE_MESSAGES]) if session.harness else []
    due = [message for message in mail if not message.in_prompt and message.name not in held]
    if due and not HARNESSES[session.harness].can_be_steered:
        due = []
    if session.verdict:  # A word from a peer does not put an agent back to work.
        due = [message for message in due if message.kind == Message.Kind.STEERING]
    due = list(takewhile(lambda message: not _is_on_its_way(message, session), due))
    handed = [*due, *(message for message in mail if message.in_prompt)]
    if new := [message.id for message in handed if not message.nudged_at]:
        _nudge(unacknowledged.filter(id__in=new))
        _begin(Task.objects.filter(id=session.origin), session.origin)
    return due


def _is_on_its_way(message: Message, session: Session) -> bool:
    """A tool's result holds it, and the agent's model is about to be shown that."""
    assert session.started_at is not None
    since = max(session.started_at, timezone.now() - _PUSH_WHAT_WAS_PULLED_AFTER)
    return message.pulled_at is not None and message.pulled_at > since


def _nudge(messages: QuerySet[Message], **more: Any) -> None:
    messages.update(nudged_at=Coalesce("nudged_at", Value(timezone.now())), **more)


def acknowledge_through(agent: Agent, number: int) -> None:
    """A number that is too high loses nothing: only what was handed over is acknowledged."""
    acknowledge(selectors.unread_by(agent.id).filter(number__lte=number).exclude(nudged_at=None))


def acknowledge(messages: QuerySet[Message]) -> None:
    """The doer of a task is working on it from the time that it has read the request."""
    now, read = timezone.now(), messages.filter(live_at=None)
    if not (found := list(read.values_list("id", "task_id", "recipient_id"))):
        return
    ids, task_ids, readers = zip(*found, strict=True)
    _nudge(Message.objects.filter(id__in=ids, live_at=None), live_at=now)
    _begin(Task.objects.filter(id__in=task_ids, doer__in=readers), *task_ids)


def _begin(tasks: QuerySet[Task], *ids: UUID | None) -> None:
    submitted = tasks.filter(state=Task.State.SUBMITTED)
    if submitted.update(state=Task.State.WORKING, updated_at=timezone.now()):
        wake(*ids)
