"""A2A's requests, read into our own terms."""

import json
from datetime import UTC, datetime
from typing import Any, TypeVar
from uuid import UUID

import pydantic
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors
from a2a.utils.task import (
    HistoryLengthConfig,
    decode_list_tasks_cursor,
    validate_history_length,
    validate_page_size,
)
from google.protobuf.json_format import MessageToDict
from google.protobuf.timestamp_pb2 import Timestamp

from apps.core.errors import Invalid
from apps.core.text import storable
from apps.core.validation import describe
from apps.doors.a2a.address import Address
from apps.doors.a2a.sending import Order, Routing
from apps.swarm.mailbox import Letter
from apps.swarm.requests import ChildRequest
from apps.swarm.selectors import NoSuchTask
from apps.swarm.sights import MAX_HISTORY, MAX_LISTED_HISTORY, Search

M = TypeVar("M", bound=pydantic.BaseModel)

NO_PUSH = "Rensei sends no push notifications. Use SubscribeToTask, or a blocking SendMessage."
_PAGE_SIZE = 50


def task_id(text: str) -> UUID:
    try:
        return UUID(text)
    except ValueError:
        raise NoSuchTask from None


def history_length(asked: HistoryLengthConfig, *, most: int = MAX_HISTORY) -> int:
    validate_history_length(asked)
    return min(asked.history_length, most) if asked.HasField("history_length") else most


def order(request: a2a.SendMessageRequest, address: Address) -> Order:
    if request.configuration.HasField("task_push_notification_config"):
        raise errors.PushNotificationNotSupportedError(NO_PUSH)
    message = request.message
    text = "\n\n".join(map(_text_of, message.parts))
    letter = Letter(text, message.message_id, message.context_id)
    metadata = _plain(request.metadata) | _plain(message.metadata)
    for name, value in (("card", address.card), ("to", address.handle)):
        if value and metadata.setdefault(name, value) != value:
            raise Invalid("invalid", f"This endpoint is {value}'s. Leave `{name}` out.")
    own = {"goal": text, "message_id": message.message_id}
    return Order(
        letter=letter,
        task_id=task_id(message.task_id) if message.task_id else None,
        routing=_known_part(Routing, metadata),
        child=_known_part(ChildRequest, metadata | own),
    )


def _text_of(part: a2a.Part) -> str:
    match part.WhichOneof("content"):
        case "text":
            return part.text
        case "data":
            return json.dumps(_plain(part.data), ensure_ascii=False, sort_keys=True)
    advice = "Commit a file to the repository, and name it in the text."
    raise errors.ContentTypeNotSupportedError(f"A part is text or data. {advice}")


def _plain(value: Any) -> Any:
    try:
        return _with_whole_numbers(MessageToDict(value))
    except ValueError:
        raise Invalid("invalid", "A number is not finite. Send it as a string.") from None


def _with_whole_numbers(value: Any) -> Any:
    """Protocol buffers hold every number as a double, which would make 7 into 7.0."""
    match value:
        case dict():
            return {name: _with_whole_numbers(each) for name, each in value.items()}
        case list():
            return list(map(_with_whole_numbers, value))
        case float() if value.is_integer() and abs(value) <= 2**53:
            return int(value)
    return value


def _known_part(shape: type[M], metadata: dict[str, Any]) -> M:
    """Clients put keys of their own in metadata, so one that we do not know is no error."""
    known = {name: metadata[name] for name in shape.model_fields if metadata.get(name) is not None}
    try:
        return shape.model_validate(known)
    except pydantic.ValidationError as error:
        raise Invalid("invalid", f"In the metadata, {describe(error)}") from None


def search(request: a2a.ListTasksRequest, address: Address) -> Search:
    size = request.page_size if request.HasField("page_size") else _PAGE_SIZE
    validate_page_size(size)
    since = request.status_timestamp_after if request.HasField("status_timestamp_after") else None
    return Search(
        card=address.card,
        handle=address.handle,
        context_id=storable(request.context_id),
        state=_state_named(request.status) if request.status else "",
        since=since.ToDatetime(UTC) if since is not None else None,
        after=_place_after(request.page_token) if request.page_token else None,
        size=size,
        history=history_length(request, most=MAX_LISTED_HISTORY),
        with_results=request.include_artifacts,
    )


def _state_named(number: int) -> str:
    if number not in a2a.TaskState.values():
        raise Invalid("invalid", "That status is no task's. Use one such as TASK_STATE_WORKING.")
    return str(a2a.TaskState.Name(number)).removeprefix("TASK_STATE_").lower()


def _place_after(token: str) -> tuple[datetime, UUID]:
    bad = Invalid("invalid", "That is no page token. Use the last reply's nextPageToken.")
    cursor, moment = decode_list_tasks_cursor(token), Timestamp()
    if cursor is None or cursor.timestamp_ns is None:
        raise bad
    try:
        moment.FromNanoseconds(cursor.timestamp_ns)
        return moment.ToDatetime(UTC), UUID(cursor.task_id)
    except (ValueError, OverflowError):
        raise bad from None
