"""Writing to an agent. A message is stored once, and keeps its place in the recipient's order."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal
from uuid import UUID, uuid4

from django.db.models import Q
from django.utils import timezone

from apps.audit import services as audit
from apps.core.actors import SYSTEM, Actor
from apps.core.errors import Forbidden, Invalid, Refusal
from apps.core.locks import lock_until_commit
from apps.core.text import clip, digest, storable
from apps.core.unit import unit_of_work
from apps.core.wakeups import wake
from apps.runner.protocol import MESSAGE_ID
from apps.sessions.services import redact
from apps.swarm import selectors
from apps.swarm.callers import Caller
from apps.swarm.models import Agent, Message, Task

MAX_BYTES = 16_000
"""In UTF-8, so that every harness shows a message whole in a tool's result."""
MAX_ID_CHARACTERS = 200
MAX_UNREAD_FROM_ONE = 200
MAX_EXCHANGES = 40
EXCHANGES_END_AFTER = timedelta(minutes=30)

AnswerState = Literal["completed", "failed", "rejected", "input_required"]


class IdReused(Refusal):
    def __init__(self) -> None:
        super().__init__("message_id_reused", "Another message had that id. Give this one its own.")


@dataclass(frozen=True)
class Letter:
    """What an agent wants to say. `key` is its own id for it, which makes a repeat harmless."""

    text: str
    key: str = ""
    context_id: str = ""

    def __post_init__(self) -> None:
        if not self.text.strip() or size_of(self.text) > MAX_BYTES:
            advice = "Put anything longer in a file, and commit it."
            raise Invalid("invalid", f"A message has 1 to {MAX_BYTES:,} bytes. {advice}")
        for name in (self.key, self.context_id):
            if len(name) > MAX_ID_CHARACTERS or storable(name) != name:
                raise Invalid(
                    "invalid", f"An id is text of at most {MAX_ID_CHARACTERS} characters."
                )

    def key_from(self, caller: Caller) -> str:
        return self.key or caller.request_key


def size_of(text: str) -> int:
    return len(text.encode(errors="replace"))


def without_ids(text: str) -> str:
    """A message's id in a model call is taken to show the message, so it must not stand alone."""
    return MESSAGE_ID.sub("msg_…", text)


def fitted(text: str) -> str:
    """What the platform sends on an agent's behalf is shortened, and not refused."""
    text = without_ids(text)
    return clip(text, MAX_BYTES * len(text) // max(1, size_of(text)))


def lock_agents(project_id: UUID) -> None:
    """Every change to a project's agents, tasks and mail takes this, before any session's row."""
    lock_until_commit(f"agents:{project_id}")


def sent_before(caller: Caller, letter: Letter) -> Message | None:
    """The message that this one repeats."""
    key = letter.key_from(caller)
    earlier = caller.agent.sent.filter(key=key).first() if key else None
    if earlier and earlier.text != redact(letter.text):
        raise IdReused
    return earlier


@unit_of_work
def send_message(letter: Letter, *, actor: Caller, to: str) -> Message:
    """Open a task with another agent of the project."""
    lock_agents(actor.agent.project_id)
    recipient = selectors.agent_named(to, seen_by=actor.agent)
    if earlier := sent_before(actor, letter):
        if earlier.recipient_id != recipient.id:
            raise IdReused
        return earlier
    if recipient.id == actor.agent.id:
        raise Invalid("invalid", "That handle is your own. Name another agent.")
    require_mailbox(recipient)
    task = open_task(asker=actor.agent, doer=recipient, context_id=letter.context_id)
    return _say(letter, actor, task, Message.Kind.MESSAGE)


@unit_of_work
def continue_task(letter: Letter, *, actor: Caller, task_id: UUID) -> Message:
    """Write to the other party of an open task. On a child's own task, its parent steers it."""
    lock_agents(actor.agent.project_id)
    if earlier := sent_before(actor, letter):
        if earlier.task_id != task_id:
            raise IdReused
        return earlier
    task = _still_open(selectors.task_of(actor.agent, task_id))
    asking = task.asker_id == actor.agent.id
    if asking and task.state == Task.State.INPUT_REQUIRED:
        _move(task, Task.State.WORKING, result="")
    steers = task.was_dispatched_by(actor.agent)
    return _say(letter, actor, task, Message.Kind.STEERING if steers else Message.Kind.MESSAGE)


@unit_of_work
def answer_task(*, actor: Caller, task_id: UUID, state: Task.State, result: str) -> Task:
    """End a task that the caller was given, or with `input_required`, ask its asker a question."""
    lock_agents(actor.agent.project_id)
    task, letter = selectors.task_of(actor.agent, task_id), Letter(result)
    if task.doer_id != actor.agent.id:
        raise Forbidden("not_your_task", f"That task is for {task.doer} to complete.")
    if (task.state, task.result) == (state, redact(result)):
        return task
    _still_open(task)
    if state == Task.State.INPUT_REQUIRED:
        _move(task, state, result=redact(result))
        _say(letter, actor, task, Message.Kind.MESSAGE)
    elif task.is_an_assignment:
        raise Refusal("own_assignment", "That is the task you were started for. Call `finish`.")
    else:
        end_task(task, state, result=redact(result), actor=actor)
    answered = task.messages.filter(recipient=actor.agent, live_at=None).exclude(pulled_at=None)
    answered.update(live_at=timezone.now())
    return task


def end_task(
    task: Task,
    state: Task.State,
    *,
    result: str,
    facts: dict[str, Any] | None = None,
    actor: Actor = SYSTEM,
    withdrawn: bool = False,
) -> None:
    """Its asker is told, or if that has withdrawn it, its doer."""
    task.facts = facts or {}
    _move(task, state, result=fitted(result))
    audit.append(actor, "task.ended", task=task.id, state=state, result=digest(task.result))
    sender, recipient = (task.asker, task.doer) if withdrawn else (task.doer, task.asker)
    if not recipient.ended_at:
        message = Message(id=task.result_id, kind=Message.Kind.RESULT, task=task, sender=sender)
        message.text, message.facts = task.result, {"task_state": state, **task.facts}
        deposit(message, to=recipient, actor=actor)


def open_task(*, asker: Agent, doer: Agent, context_id: str = "", **fields: Any) -> Task:
    return Task.objects.create(
        asker=asker, doer=doer, context_id=context_id or str(uuid4()), **fields
    )


def assign(agent: Agent, opening: Message, *, actor: Actor, context_id: str = "") -> None:
    """Open the task that the agent is started for, with the message that its prompt carries."""
    assert opening.sender is not None
    opening.task = open_task(id=agent.id, asker=opening.sender, doer=agent, context_id=context_id)
    opening.in_prompt = True
    deposit(opening, to=agent, actor=actor)


def notify(agent: Agent, text: str, *, sender: Agent | None = None) -> None:
    """Mail that opens no task: Rensei's own, or written for `sender`. Call it as `deposit`."""
    message = Message(kind=Message.Kind.NOTICE, sender=sender, text=fitted(redact(text)))
    deposit(message, to=agent, actor=SYSTEM)


def deposit(message: Message, *, to: Agent, actor: Actor) -> Message:
    """Call this under `lock_agents`, so that numbers commit in their order."""
    mailbox = Agent.objects.filter(id=to.id)
    message.recipient, message.key = to, message.key or message.name
    message.number = 1 + mailbox.values_list("messages_received", flat=True).get()
    mailbox.update(messages_received=message.number)
    message.save(force_insert=True)
    audit.append(
        actor,
        "message.sent",
        message=message.id,
        kind=message.kind,
        sender=message.sender_id,
        recipient=to.id,
        task=message.task_id,
        text=digest(message.text),
    )
    wake(to.id, message.task_id)
    return message


def require_mailbox(recipient: Agent) -> None:
    _require_there(recipient)
    if recipient.session and "a2a_inbox" not in recipient.session.tools:
        raise Refusal("no_mailbox", f"{recipient} takes no mail: it has no `a2a_inbox` tool.")


def _require_there(recipient: Agent) -> None:
    only_its_tests_are_left = (
        recipient.parent_id and recipient.session and recipient.session.ended_at
    )
    if recipient.ended_at or only_its_tests_are_left:
        raise Refusal("agent_ended", f"{recipient} has ended. `a2a_list_agents` lists who is left.")


def _still_open(task: Task) -> Task:
    if not task.is_open:
        anew = (
            "Dispatch another child" if task.is_an_assignment else "Send a message with no task_id"
        )
        raise Refusal("task_ended", f"That task is {task.state}. {anew}.")
    return task


def _move(task: Task, state: Task.State, *, result: str) -> None:
    task.state, task.result, task.updated_at = state, result, timezone.now()
    task.save(update_fields=["state", "result", "facts", "updated_at"])
    wake(task.id)


def _say(letter: Letter, actor: Caller, task: Task, kind: Message.Kind) -> Message:
    sender = actor.agent
    recipient = task.doer if task.asker_id == sender.id else task.asker
    actor.require_live()
    _require_there(recipient)
    if selectors.unread_by(recipient.id).filter(sender=sender).count() >= MAX_UNREAD_FROM_ONE:
        unread = f"{recipient} has {MAX_UNREAD_FROM_ONE} of your messages unread"
        raise Refusal("mailbox_full", f"{unread}. Wait until it has read them.")
    message = Message(kind=kind, task=task, sender=sender, key=letter.key_from(actor))
    message.text, message.exchanges = redact(letter.text), _exchanges_with(recipient, sender)
    return deposit(message, to=recipient, actor=actor)


def _exchanges_with(recipient: Agent, sender: Agent) -> int:
    """Each change of speaker is one. A result is no way round, since it is a turn too."""
    between = Q(sender=sender, recipient=recipient) | Q(sender=recipient, recipient=sender)
    recent = Message.objects.filter(between, created_at__gt=timezone.now() - EXCHANGES_END_AFTER)
    latest = recent.order_by("-created_at").values_list("sender_id", "exchanges", "kind")
    exchanges, speaker = 0, sender.id
    for author, counted, kind in latest[:MAX_UNREAD_FROM_ONE]:
        exchanges, speaker = exchanges + (author != speaker), author
        if kind != Message.Kind.RESULT:
            exchanges += counted
            break
    if exchanges >= MAX_EXCHANGES:
        raise Refusal(
            "conversation_cap",
            f"You and {recipient} have answered each other {MAX_EXCHANGES} times. "
            "Act on what you have, or finish as `blocked` so that a person decides.",
        )
    return exchanges
