"""An agent's long poll. It lends its place in the pool, and mail cuts it short."""

from collections.abc import Callable, Collection
from typing import TypeVar
from uuid import UUID

from django.db.models import Q, QuerySet

from apps.core.wakeups import LOOK_ANYWAY_SECONDS, Wait, wake
from apps.runner.protocol import HEARTBEAT_SECONDS, LONGEST_WAIT_SECONDS
from apps.sessions import capacity
from apps.sessions.models import Session
from apps.swarm.callers import Caller
from apps.swarm.models import Agent, Message, Task
from apps.swarm.selectors import unread_by

T = TypeVar("T")


def news_for(caller: Caller) -> QuerySet[Message]:
    """Mail that the agent does not know of. A harness shows it none until its tool returns."""
    return unread_by(caller.agent.id).filter(announced=False)


def rest(session: Session) -> bool:
    """Whether an agent that has ended its turn is owed mail. If so, it lends its place."""
    me, asks_back = session.origin, Q(state=Task.State.INPUT_REQUIRED)
    owed = (Q(asker_id=me) & ~asks_back) | (Q(doer_id=me) & asks_back)
    answers = Task.objects.filter(owed, state__in=Task.OPEN)
    branches = Agent.objects.filter(hands_to_id=me, ended_at=None)
    if session.verdict or not (answers.exists() or branches.exists()):
        return False
    capacity.lend_place(session, seconds=3 * HEARTBEAT_SECONDS)
    return True


def long_poll(
    caller: Caller,
    *,
    seconds: int,
    until: Callable[[], bool],
    answer: Callable[[], T],
    on: Collection[UUID] = (),
) -> Wait[T]:
    seconds, has_waited = min(seconds, LONGEST_WAIT_SECONDS), False

    def is_over() -> bool:
        nonlocal has_waited
        if until():
            return True
        if has_waited:
            caller.require_live()
        if caller.session:
            capacity.lend_place(caller.session, seconds=2 * LOOK_ANYWAY_SECONDS)
        has_waited = True
        return False

    def answer_awake() -> T:
        if caller.session and has_waited:
            capacity.take_place_back(caller.session)
            wake(caller.agent.id)  # Any other wait of its own lends the place again.
        return answer()

    return Wait([caller.agent.id, *on], seconds, is_over, answer_awake)
