"""A2A's methods, for one caller at one address."""

from collections.abc import AsyncGenerator, Collection
from functools import partial
from typing import Any, NoReturn
from uuid import UUID

from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler, validate_request_params
from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import PushNotificationNotSupportedError, TaskNotCancelableError
from starlette.requests import Request

from apps.core.threads import in_thread
from apps.doors.a2a import cards, reading, sending, writing
from apps.doors.a2a.address import Address
from apps.doors.a2a.errors import as_a2a_errors
from apps.doors.entry import caller_at
from apps.runner.protocol import LONGEST_WAIT_SECONDS
from apps.sessions.asks import patiently
from apps.swarm import sights
from apps.swarm.callers import Caller
from apps.swarm.models import Task

_SECONDS_FOR_A_CHILD_TO_STOP = 30


class Visit(RequestHandler):
    def __init__(self, caller: Caller, address: Address, request: Request) -> None:
        self._caller = caller
        self._address = address
        self._request = request
        self._reader = caller.agent.id
        self._once_allowed = partial(patiently, abandoned=request.is_disconnected)

    @validate_request_params
    async def on_message_send(
        self, params: a2a.SendMessageRequest, context: ServerCallContext
    ) -> a2a.Task:
        with as_a2a_errors():
            history = reading.history_length(params.configuration)
            task_id = await self._send(params)
            seconds = 0 if params.configuration.return_immediately else LONGEST_WAIT_SECONDS
            return await self._once_out_of(sights.UNDER_WAY, task_id, seconds, history)

    @validate_request_params
    async def on_message_send_stream(
        self, params: a2a.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with as_a2a_errors():
            history = reading.history_length(params.configuration)
            async for event in self._follow(await self._send(params), sights.UNDER_WAY, history):
                yield event

    @validate_request_params
    async def on_subscribe_to_task(
        self, params: a2a.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with as_a2a_errors():
            task_id = reading.task_id(params.id)
            await self._once_allowed(sights.require_reader, self._caller, task_id, while_open=True)
            async for event in self._follow(task_id, Task.OPEN, sights.MAX_HISTORY):
                yield event

    @validate_request_params
    async def on_get_task(self, params: a2a.GetTaskRequest, context: ServerCallContext) -> a2a.Task:
        with as_a2a_errors():
            task_id, history = reading.task_id(params.id), reading.history_length(params)
            await self._once_allowed(sights.require_reader, self._caller, task_id)
            sight = await in_thread(sights.look, self._caller, task_id, history=history)
            return writing.task(sight, reader=self._reader)

    async def on_list_tasks(
        self, params: a2a.ListTasksRequest, context: ServerCallContext
    ) -> a2a.ListTasksResponse:
        with as_a2a_errors():
            search = reading.search(params, self._address)
            page = await self._once_allowed(sights.page, self._caller, search)
            return writing.listing(page, size=search.size, reader=self._reader)

    @validate_request_params
    async def on_cancel_task(
        self, params: a2a.CancelTaskRequest, context: ServerCallContext
    ) -> a2a.Task:
        with as_a2a_errors(task_ended=TaskNotCancelableError):
            task_id, seconds = reading.task_id(params.id), _SECONDS_FOR_A_CHILD_TO_STOP
            await self._once_allowed(sending.cancel, self._caller, task_id)
            return await self._once_out_of(Task.OPEN, task_id, seconds, sights.MAX_HISTORY)

    async def on_get_extended_agent_card(
        self, params: a2a.GetExtendedAgentCardRequest, context: ServerCallContext
    ) -> a2a.AgentCard:
        with as_a2a_errors():
            base = cards.base_url(self._address, self._request)
            return await self._once_allowed(cards.card_at, self._caller, self._address, base)

    async def _refuse_push(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise PushNotificationNotSupportedError(reading.NO_PUSH)

    on_create_task_push_notification_config = _refuse_push
    on_get_task_push_notification_config = _refuse_push
    on_list_task_push_notification_configs = _refuse_push
    on_delete_task_push_notification_config = _refuse_push

    async def _send(self, params: a2a.SendMessageRequest) -> UUID:
        return await self._once_allowed(
            sending.send, self._caller, reading.order(params, self._address)
        )

    async def _once_out_of(
        self, states: Collection[str], task_id: UUID, seconds: int, history: int
    ) -> a2a.Task:
        wait = sights.once_out_of(states, self._caller, task_id, seconds=seconds, history=history)
        sight = await wait.outcome(abandoned=self._request.is_disconnected)
        return writing.task(sight, reader=self._reader)

    async def _follow(
        self, task_id: UUID, states: Collection[str], history: int
    ) -> AsyncGenerator[Event]:
        """The task, and its changes for as long as it is in one of the states."""
        seen = await in_thread(sights.look, self._caller, task_id, history=history)
        yield writing.task(seen, reader=self._reader)
        while seen.task.state in states:
            before, seen = seen, await sights.once_changed(self._caller, seen).outcome()
            await caller_at(self._request)  # A stream can outlast its key, or its owner's role.
            for event in writing.updates(before, seen, reader=self._reader):
                yield event
