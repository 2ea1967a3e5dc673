"""Waiting in a web process for a change that any process may make.

A wake-up only says "look again". It travels by NOTIFY, so it is sent exactly when its change
commits, and a waiter looks by itself now and then in case one was missed.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Generic, TypeVar
from uuid import UUID

import psycopg
from django.db import connections

from apps.core.tenancy import APP_DATABASE, current_database
from apps.core.threads import in_thread

T = TypeVar("T")

_CHANNEL = "rensei_wakeups"
LOOK_ANYWAY_SECONDS = 15
_RECONNECT_SECONDS = 0.5
_FOR_DJANGOS_CURSORS = ("context", "cursor_factory")

logger = logging.getLogger(__name__)


def wake(*subjects: UUID | None) -> None:
    """Once this unit commits, wake whoever waits on any of these rows."""
    with connections[current_database()].cursor() as cursor:
        named = " ".join(str(subject) for subject in subjects if subject)
        cursor.execute("SELECT pg_notify(%s, %s)", [_CHANNEL, named])


@dataclass(frozen=True)
class Wait(Generic[T]):
    """A long poll. It holds no thread and no connection while nothing happens."""

    on: Collection[UUID]
    seconds: float
    is_over: Callable[[], bool]
    answer: Callable[[], T]
    """Called once, when the wait is over or its time is up."""

    async def outcome(self, *, abandoned: Callable[[], Awaitable[bool]] | None = None) -> T:
        """Raises `ConnectionAbortedError`, with no answer made, once `abandoned` says so."""
        deadline = time.monotonic() + self.seconds
        with bell_for(self.on) as bell:
            while (left := deadline - time.monotonic()) > 0:
                bell.clear()
                if answered := await in_thread(self._look):
                    return answered[0]
                with suppress(TimeoutError):
                    await asyncio.wait_for(bell.wait(), min(left, LOOK_ANYWAY_SECONDS))
                if abandoned and await abandoned():
                    raise ConnectionAbortedError
        return await in_thread(self.answer)

    def _look(self) -> list[T]:
        return [self.answer()] if self.is_over() else []


class _Listener:
    """One connection for all the waiters of a process."""

    def __init__(self) -> None:
        self._bells: dict[str, set[asyncio.Event]] = defaultdict(set)
        self._listening: asyncio.Task[None] | None = None

    @contextmanager
    def bell_for(self, subjects: Collection[UUID]) -> Iterator[asyncio.Event]:
        if self._listening is None or self._listening.done():
            self._listening = asyncio.create_task(self._keep_listening())
        bell, names = asyncio.Event(), set(map(str, subjects))
        for name in names:
            self._bells[name].add(bell)
        try:
            yield bell
        finally:
            for name in names:
                self._bells[name].remove(bell)
                if not self._bells[name]:
                    del self._bells[name]

    async def _keep_listening(self) -> None:
        while True:
            try:
                await self._listen()
            except psycopg.OperationalError as error:
                logger.debug("Wake-ups wait for the database: %s", error)
                await asyncio.sleep(_RECONNECT_SECONDS)

    async def _listen(self) -> None:
        given = connections[APP_DATABASE].get_connection_params()
        where = {name: value for name, value in given.items() if name not in _FOR_DJANGOS_CURSORS}
        async with await psycopg.AsyncConnection.connect(**where, autocommit=True) as connection:
            await connection.execute(f"LISTEN {_CHANNEL}")
            self._ring(list(self._bells))  # Anything may have happened while nobody listened.
            async for notice in connection.notifies():
                self._ring(notice.payload.split())

    def _ring(self, names: list[str]) -> None:
        for name in names:
            for bell in self._bells.get(name, ()):
                bell.set()


_listener = _Listener()
bell_for = _listener.bell_for
