"""What a party is shown of its tasks. Mail that it is shown counts as handed over."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.db.models import Count, F, Prefetch, Q, QuerySet
from django.utils import timezone

from apps.core.errors import Problem
from apps.core.wakeups import Wait
from apps.runner.protocol import LONGEST_WAIT_SECONDS
from apps.swarm import delivery, selectors
from apps.swarm.callers import Caller
from apps.swarm.models import Message, Task
from apps.swarm.waiting import long_poll

MAX_HISTORY, MAX_LISTED_HISTORY = 100, 10
UNDER_WAY = (Task.State.SUBMITTED, Task.State.WORKING)


@dataclass(frozen=True)
class Sight:
    task: Task
    history: list[Message]
    remark: Message | None
    """The question that the task waits on, or why it was not completed."""
    result: Message | None
    known: frozenset[UUID]
    """The latest messages, shown or not."""
    message_count: int


@dataclass(frozen=True)
class Search:
    card: str
    handle: str
    context_id: str
    state: str
    since: datetime | None
    after: tuple[datetime, UUID] | None
    size: int
    history: int
    with_results: bool


@dataclass(frozen=True)
class Page:
    sights: list[Sight]
    total: int
    has_more: bool


def require_reader(caller: Caller, task_id: UUID, *, while_open: bool = False) -> None:
    task = selectors.task_of(caller.agent, task_id)
    is_childs = task.was_dispatched_by(caller.agent)
    caller.require_tool("watch_session" if is_childs else "a2a_inbox")
    if while_open and not task.is_open:
        raise Problem("task_ended", f"That task is {task.state}. Read it with GetTask.")


def look(caller: Caller, task_id: UUID, *, history: int, known: Collection[UUID] = ()) -> Sight:
    task = selectors.tasks_of(caller.agent).filter(id=task_id)
    [sight] = _sights(caller, task, history=history, known=known)
    return sight


def once_out_of(
    states: Collection[str], caller: Caller, task_id: UUID, *, seconds: int, history: int
) -> Wait[Sight]:
    """A task's doer never waits for it, since it would be waiting for itself."""
    awaited = Task.objects.filter(id=task_id, asker=caller.agent, state__in=states)
    return long_poll(
        caller,
        on=[task_id],
        seconds=seconds,
        until=lambda: not awaited.exists(),
        answer=lambda: look(caller, task_id, history=history),
    )


def once_changed(caller: Caller, seen: Sight) -> Wait[Sight]:
    """The history of the next sight holds only what is new."""
    task = seen.task
    unmoved = Task.objects.filter(id=task.id, updated_at=task.updated_at)
    unchanged = unmoved.alias(count=Count("messages")).filter(count=seen.message_count)
    return long_poll(
        caller,
        on=[task.id],
        seconds=LONGEST_WAIT_SECONDS,
        until=lambda: not unchanged.exists(),
        answer=lambda: look(caller, task.id, history=MAX_HISTORY, known=seen.known),
    )


def page(caller: Caller, search: Search) -> Page:
    """The task that changed last comes first."""
    caller.require_tool("a2a_inbox")
    found = rest = _matching(caller, search)
    if search.after:
        moment, task_id = search.after
        rest = found.filter(Q(updated_at__lt=moment) | Q(updated_at=moment, id__lt=task_id))
    rest = rest.order_by("-updated_at", "-id")
    sights = _sights(
        caller,
        rest[: search.size],
        history=search.history,
        with_results=search.with_results,
        depth=MAX_LISTED_HISTORY,
    )
    return Page(sights, found.count(), has_more=rest[search.size :].exists())


def _matching(caller: Caller, search: Search) -> QuerySet[Task]:
    tasks = selectors.tasks_of(caller.agent)
    if search.card:
        tasks = tasks.filter(id=F("doer"), doer__session__card__name=search.card.partition("@")[0])
    if search.handle:
        tasks = tasks.filter(doer=selectors.agent_named(search.handle, seen_by=caller.agent))
    asked = {
        "context_id": search.context_id,
        "state": search.state,
        "updated_at__gte": search.since,
    }
    return tasks.filter(**{name: value for name, value in asked.items() if value})


def _sights(
    caller: Caller,
    tasks: QuerySet[Task],
    *,
    history: int,
    with_results: bool = True,
    depth: int = MAX_HISTORY,
    known: Collection[UUID] = (),
) -> list[Sight]:
    newest_first = selectors.messages().order_by("-created_at")[: depth + 1]  # One is the result.
    latest = Prefetch("messages", newest_first, to_attr="latest")
    sights = []
    for task in tasks.annotate(message_count=Count("messages")).prefetch_related(latest):
        messages: list[Message] = task.latest[::-1]
        said = [each for each in messages if each.id != task.result_id]
        result = next((each for each in messages if each.id == task.result_id), None)
        sight = Sight(
            task=task,
            history=[each for each in said if each.id not in known][-history:] if history else [],
            remark=_remark_on(task, said, result),
            result=result if with_results and not task.is_open else None,
            known=frozenset(each.id for each in messages),
            message_count=task.message_count,
        )
        sights.append(sight)
    _hand_over(caller, sights)
    return sights


def _remark_on(task: Task, said: list[Message], result: Message | None) -> Message | None:
    if task.state == Task.State.INPUT_REQUIRED:
        asked = (each for each in reversed(said) if each.recipient_id == task.asker_id)
        return next((each for each in asked if each.text == task.result), None)
    return None if task.is_open or task.state == Task.State.COMPLETED else result


def _hand_over(caller: Caller, sights: list[Sight]) -> None:
    shown = [each for sight in sights for each in (*sight.history, sight.remark, sight.result)]
    mail = [each for each in shown if each and each.recipient_id == caller.agent.id]
    for message in mail:
        message.nudged_at = message.nudged_at or timezone.now()
    delivery.note_pulled(caller.agent, [message.id for message in mail])
