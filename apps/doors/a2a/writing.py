"""Our tasks and messages, written as A2A's."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from a2a.server.events import Event
from a2a.types import a2a_pb2 as a2a
from a2a.utils.task import ListTasksCursor, encode_list_tasks_cursor
from google.protobuf.json_format import ParseDict
from google.protobuf.struct_pb2 import Value

from apps.runner.protocol import message_name
from apps.swarm.models import Message, Task
from apps.swarm.results import Envelope
from apps.swarm.sights import Page, Sight


def task(sight: Sight, *, reader: UUID) -> a2a.Task:
    ours = sight.task
    session_id = str(ours.doer.session_id) if ours.doer.session_id else None
    return a2a.Task(
        id=str(ours.id),
        context_id=ours.context_id,
        status=_status(ours, sight.remark, reader),
        artifacts=[] if ours.is_open else [_artifact(sight)],
        history=[_message(each, ours, reader) for each in sight.history],
        metadata={"asker": ours.asker.handle, "doer": ours.doer.handle, "session_id": session_id},
    )


def listing(page: Page, *, size: int, reader: UUID) -> a2a.ListTasksResponse:
    tasks = [task(sight, reader=reader) for sight in page.sights]
    listed = a2a.ListTasksResponse(tasks=tasks, page_size=size, total_size=page.total)
    if page.has_more and tasks:
        last = ListTasksCursor(tasks[-1].status.timestamp.ToNanoseconds(), tasks[-1].id)
        listed.next_page_token = encode_list_tasks_cursor(last)
    return listed


def updates(before: Sight, now: Sight, *, reader: UUID) -> Iterator[Event]:
    """What the other party has said, then any result, then the new state."""
    ids: dict[str, Any] = {"task_id": str(now.task.id), "context_id": now.task.context_id}
    has_moved = now.task.updated_at != before.task.updated_at
    for message in now.history:
        if message.recipient_id == reader and not (has_moved and message == now.remark):
            yield a2a.TaskStatusUpdateEvent(status=_status(before.task, message, reader), **ids)
    if not now.task.is_open:
        yield a2a.TaskArtifactUpdateEvent(artifact=_artifact(now), last_chunk=True, **ids)
    if has_moved:
        yield a2a.TaskStatusUpdateEvent(status=_status(now.task, now.remark, reader), **ids)


def _status(ours: Task, remark: Message | None, reader: UUID) -> a2a.TaskStatus:
    return a2a.TaskStatus(
        state=f"TASK_STATE_{ours.state.upper()}",
        message=_message(remark, ours, reader) if remark else None,
        timestamp=ours.updated_at,
    )


def _artifact(sight: Sight) -> a2a.Artifact:
    """The text is the doer's claim. The data is what the platform measured."""
    ours, parts = sight.task, [a2a.Part(text=sight.task.result)]
    if ours.facts:
        parts.append(a2a.Part(data=ParseDict(ours.facts, Value()), media_type="application/json"))
    return a2a.Artifact(
        artifact_id=message_name(ours.result_id),
        name="result",
        parts=parts,
        metadata=_envelope(sight.result) if sight.result else None,
    )


def _message(message: Message, ours: Task, reader: UUID) -> a2a.Message:
    """Two senders may choose the same id, so only the reader's own messages go by theirs."""
    return a2a.Message(
        message_id=message.key if message.sender_id == reader else message.name,
        task_id=str(ours.id),
        context_id=ours.context_id,
        role=a2a.ROLE_USER if message.recipient_id == ours.doer_id else a2a.ROLE_AGENT,
        parts=[a2a.Part(text=message.text)],
        metadata=_envelope(message) | {"facts": message.facts},
    )


def _envelope(message: Message) -> dict[str, Any]:
    return Envelope.of(message).model_dump(mode="json", exclude={"task_id"})
