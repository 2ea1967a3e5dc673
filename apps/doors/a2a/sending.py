"""What A2A changes. Each call is ruled on as the tool that does the same, then given to it."""

from dataclasses import dataclass
from uuid import UUID

from pydantic import BaseModel

from apps.core.errors import Invalid
from apps.swarm import ending, mailbox, selectors, spawning
from apps.swarm.callers import Caller
from apps.swarm.mailbox import AnswerState, Letter
from apps.swarm.models import Task
from apps.swarm.requests import ChildRequest, Name


class Routing(BaseModel):
    to: Name = ""
    state: AnswerState | None = None
    """With this, the message is the answer to a task that the caller was given."""


@dataclass(frozen=True)
class Order:
    letter: Letter
    task_id: UUID | None
    routing: Routing
    child: ChildRequest
    """What is dispatched, if the message names neither a task nor a recipient."""


def send(caller: Caller, order: Order) -> UUID:
    """Returns the id of the message's task."""
    if order.task_id:
        return _go_on(caller, selectors.task_of(caller.agent, order.task_id), order)
    if order.routing.state:
        raise Invalid("invalid", "`state` answers a task. Name it with the message's taskId.")
    if not order.routing.to:
        caller.require_tool("dispatch_child")
        context_id = order.letter.context_id
        return spawning.dispatch_child(order.child, actor=caller, context_id=context_id).child.id
    if order.child.card:
        raise Invalid("invalid", "A message is for a `card` or `to` an agent. Name only one.")
    caller.require_tool("a2a_send_message")
    message = mailbox.send_message(order.letter, actor=caller, to=order.routing.to)
    assert message.task_id is not None
    return message.task_id


def _go_on(caller: Caller, task: Task, order: Order) -> UUID:
    letter = order.letter
    if letter.context_id not in ("", task.context_id):
        raise Invalid("invalid", "That contextId is not the task's. Leave it out.")
    if order.routing.state:
        caller.require_tool("a2a_complete_task")
        state = Task.State(order.routing.state)
        return mailbox.answer_task(
            actor=caller, task_id=task.id, state=state, result=letter.text
        ).id
    is_childs = task.was_dispatched_by(caller.agent)
    caller.require_tool("steer_child" if is_childs else "a2a_send_message")
    return mailbox.continue_task(letter, actor=caller, task_id=task.id).task_id or task.id


def cancel(caller: Caller, task_id: UUID) -> None:
    task = selectors.task_of(caller.agent, task_id)
    is_childs = task.was_dispatched_by(caller.agent)
    caller.require_tool("cancel_session" if is_childs else "a2a_send_message")
    ending.cancel_task(actor=caller, task_id=task.id)
