"""The ten tools of a coordinator. Both doors serve them from here."""

from typing import Annotated
from uuid import UUID

from pydantic import Field

from apps.core.agent_tools import Arguments, agent_tool
from apps.core.errors import Invalid
from apps.core.wakeups import Wait
from apps.runner.protocol import LONGEST_WAIT_SECONDS
from apps.swarm import delivery, ending, mailbox, results, selectors, spawning, watching
from apps.swarm.callers import Caller
from apps.swarm.mailbox import AnswerState, Letter
from apps.swarm.models import Message, Task
from apps.swarm.requests import ChildRequest, Count, Name
from apps.swarm.waiting import long_poll, news_for

Who = Annotated[Name, Field(description="A session's id, a handle, or a name in your swarm.")]
Patience = Annotated[
    Count, Field(description=f"Up to {LONGEST_WAIT_SECONDS}. Waiting costs nothing.")
]
MessageId = Annotated[str, Field(description="A repeat with the same id is not sent again.")]


@agent_tool
def dispatch_child(caller: Caller, arguments: ChildRequest) -> results.Child:
    """Start another agent, in a work tree of its own, on your budget and with at most your
    authority. It starts from the commit that you started from, without your edits. This returns
    at once; its result comes to your mailbox. It is cancelled if you finish first.
    """
    return child_of(spawning.dispatch_child(arguments, actor=caller))


def child_of(sent: spawning.Dispatched) -> results.Child:
    ceiling = selectors.ceiling_of(sent.child).as_limits()
    return results.Child.of(sent.child, task_id=sent.child.id, ceiling=ceiling, notes=sent.notes)


class WatchSession(Arguments):
    session_id: Who = ""
    wait_seconds: Patience = 0


@agent_tool
def watch_session(caller: Caller, arguments: WatchSession) -> Wait[results.Watch]:
    """The state of a session and of its children; with no id, your own. Can wait until it has
    ended, or for your own, until a child has. Mail ends the wait too: `unread` counts it.
    """
    agent = selectors.swarm_mate_named(arguments.session_id, seen_by=caller.agent)
    return long_poll(
        caller,
        on=[agent.id],
        seconds=arguments.wait_seconds,
        until=lambda: watching.is_settled(agent, seen_by=caller.agent) or news_for(caller).exists(),
        answer=lambda: watching.watch(caller, agent),
    )


class ReplaySession(Arguments):
    session_id: Who
    after: Count = Field(0, description="The cursor of the page before.")


@agent_tool
def replay_session(caller: Caller, arguments: ReplaySession) -> results.Replay:
    """A page of what a session beneath you did, and the address of its whole record."""
    agent = selectors.swarm_mate_named(arguments.session_id, seen_by=caller.agent)
    return watching.replay(caller, agent, after=arguments.after)


class CancelSession(Arguments):
    session_id: Who
    reason: Name = ""


@agent_tool
def cancel_session(caller: Caller, arguments: CancelSession) -> results.Cancelled:
    """Stop a child of yours, and every agent beneath it. Its work so far can be collected."""
    stopped = ending.cancel_child(actor=caller, child=arguments.session_id, reason=arguments.reason)
    return results.Cancelled(cancelled=[agent.handle for agent in stopped])


class GetSessionReceipt(Arguments):
    session_id: Who = ""
    collect: bool = Field(False, description="Bring its commit to your work tree, as a branch.")


@agent_tool
def get_session_receipt(caller: Caller, arguments: GetSessionReceipt) -> results.Receipt:
    """A session's result, with the count, states, depth and cost of all beneath it. With
    `collect`, you get its branch, to read or to merge.
    """
    agent = selectors.swarm_mate_named(arguments.session_id, seen_by=caller.agent)
    return watching.receipt(caller, agent, collect=arguments.collect)


class SteerChild(Arguments):
    session_id: Who
    text: str
    message_id: MessageId = ""


@agent_tool
def steer_child(caller: Caller, arguments: SteerChild) -> results.Sent:
    """Add to the task of a child of yours. It reads this once its current tool call ends."""
    child = ending.own_child(caller, arguments.session_id, to="steer")
    letter = Letter(arguments.text, arguments.message_id)
    return _as_sent(caller, mailbox.continue_task(letter, actor=caller, task_id=child.id))


class ListAgents(Arguments):
    pass


@agent_tool
def a2a_list_agents(caller: Caller, arguments: ListAgents) -> results.Directory:
    """The agents at work in this project, and the cards, models and limits for your children."""
    return watching.directory(caller)


class SendMessage(Arguments):
    text: str
    to: Name = Field("", description="A handle, a name in your swarm, or `parent`.")
    task_id: UUID | None = Field(None, description="In place of `to`: go on with an open task.")
    message_id: MessageId = ""
    wait_seconds: Patience = 0


@agent_tool
def a2a_send_message(caller: Caller, arguments: SendMessage) -> results.Sent | Wait[results.Sent]:
    """Write to another agent of this project, which opens a task. Can wait for its answer."""
    letter = Letter(arguments.text, arguments.message_id)
    if arguments.task_id:
        if caller.agent.children.filter(id=arguments.task_id).exists():
            caller.require_tool("steer_child")  # It is one, by another name.
        message = mailbox.continue_task(letter, actor=caller, task_id=arguments.task_id)
    elif arguments.to:
        message = mailbox.send_message(letter, actor=caller, to=arguments.to)
    else:
        raise Invalid("invalid", "Say whom it is for, with `to` or with `task_id`.")
    if not arguments.wait_seconds:
        return _as_sent(caller, message)
    unanswered = Task.objects.filter(messages=message, state__in=Task.OPEN)
    return long_poll(
        caller,
        seconds=arguments.wait_seconds,
        until=lambda: news_for(caller).exists() or not unanswered.exists(),
        answer=lambda: _as_sent(caller, selectors.messages().get(id=message.id)),
    )


def _as_sent(caller: Caller, message: Message) -> results.Sent:
    assert message.task is not None
    if not message.task.is_open:
        delivery.note_pulled(caller.agent, [message.task.result_id])
    more = {"message": results.Envelope.of(message), "unread": delivery.announce(caller.agent)}
    return results.Sent.of(message.task, seen_by=caller.agent, **more)


class ReadInbox(Arguments):
    after: Count = Field(0, description="Your last cursor. It acknowledges all up to there.")
    wait_seconds: Patience = 0
    show_sent: bool = Field(False, description="Also show how far your last messages have come.")


@agent_tool
def a2a_inbox(caller: Caller, arguments: ReadInbox) -> Wait[results.Inbox]:
    """Your messages, oldest first. Each is returned until it is acknowledged. Can wait for one."""
    me = caller.agent
    if arguments.after:
        delivery.acknowledge_through(me, arguments.after)

    def answer() -> results.Inbox:
        mail = delivery.pull(me)
        sent = selectors.messages().filter(sender=me).order_by("-created_at")
        shown = sent[: delivery.PAGE_MESSAGES] if arguments.show_sent else []
        return results.Inbox(
            messages=[results.Mail.of(each, facts=each.facts, text=each.text) for each in mail],
            cursor=mail[-1].number if mail else min(arguments.after, me.messages_received),
            sent=list(map(results.Envelope.of, shown)),
        )

    has_mail = selectors.unread_by(me.id).exists
    return long_poll(caller, seconds=arguments.wait_seconds, until=has_mail, answer=answer)


class CompleteTask(Arguments):
    task_id: UUID
    result: str = Field(description="Your answer, or with `input_required`, your question.")
    state: AnswerState = "completed"


@agent_tool
def a2a_complete_task(caller: Caller, arguments: CompleteTask) -> results.TaskStatus:
    """Answer a task that a message gave you. Whoever asked is told."""
    state = Task.State(arguments.state)
    task = mailbox.answer_task(
        actor=caller, task_id=arguments.task_id, state=state, result=arguments.result
    )
    return results.TaskStatus.of(task, seen_by=caller.agent)
