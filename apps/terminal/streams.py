"""Redis Streams, read once for each process however many are waiting on them.

Followers share what was read, and each keeps only a cursor. So a slow one holds nothing up.
"""

import asyncio
import logging
from collections import deque
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple, Self
from uuid import UUID

from django.conf import settings
from redis import RedisError
from redis.asyncio import BlockingConnectionPool, Redis

_BLOCK_MS = 2000
"""Shorter than the client's own timeout."""
_RECENT_ENTRIES = 64
_PAGE = 256
_LINGER_SECONDS = 15
_RECONNECT_SECONDS = 0.5

logger = logging.getLogger(__name__)


class Cursor(NamedTuple):
    major: int = 0
    minor: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*map(int, text.split("-")))

    def __str__(self) -> str:
        return f"{self.major}-{self.minor}"


class Entry(NamedTuple):
    id: Cursor
    json: str


def key_for(session_id: UUID, kind: str) -> str:
    return f"{settings.CACHES['default']['KEY_PREFIX']}:terminal:{session_id}:{kind}"


@cache
def redis() -> Redis:
    """For the web process's one event loop."""
    options: dict[str, Any] = {"decode_responses": True, "max_connections": 32, "protocol": 2}
    return Redis.from_pool(BlockingConnectionPool.from_url(settings.REDIS_URL, **options))


def _entries(rows: Any) -> list[Entry]:
    return [Entry(Cursor.parse(entry_id), fields["json"]) for entry_id, fields in rows]


@dataclass
class _Feed:
    floor: Cursor
    """`recent` has all that came after this."""
    recent: deque[Entry] = field(default_factory=deque)
    waiters: set[asyncio.Future[None]] = field(default_factory=set)
    wanted_at: float = 0

    @property
    def last(self) -> Cursor:
        return self.recent[-1].id if self.recent else self.floor

    def extend(self, entries: list[Entry]) -> None:
        self.recent += entries
        while len(self.recent) > _RECENT_ENTRIES:
            self.floor = self.recent.popleft().id
        for waiter in self.waiters:
            if not waiter.done():
                waiter.set_result(None)

    def after(self, cursor: Cursor) -> list[Entry]:
        return list(takewhile(lambda entry: entry.id > cursor, reversed(self.recent)))[::-1]

    async def grow(self) -> None:
        self.waiters.add(waiter := asyncio.get_running_loop().create_future())
        try:
            await waiter
        finally:
            self.waiters.discard(waiter)


class _Reader:
    def __init__(self) -> None:
        self._feeds: dict[str, _Feed] = {}
        self._reading: asyncio.Task[None] | None = None

    async def after(self, key: str, cursor: Cursor) -> list[Entry]:
        """The next entries, as soon as there are any."""
        while True:
            feed = self._feeds.get(key) or await self._follow(key)
            feed.wanted_at = asyncio.get_running_loop().time()
            if cursor < feed.floor:
                floor = feed.floor
                if stored := _entries(await redis().xrange(key, f"({cursor}", count=_PAGE)):
                    return stored
                cursor = floor  # They have been lost.
            elif entries := feed.after(cursor):
                return entries
            else:
                await feed.grow()

    async def _follow(self, key: str) -> _Feed:
        newest = _entries(await redis().xrevrange(key, count=1))
        if key in self._feeds:
            return self._feeds[key]
        feed = self._feeds[key] = _Feed(newest[0].id if newest else Cursor())
        if self._reading:
            self._reading.cancel()  # It is blocked on the other streams.
        self._reading = asyncio.create_task(self._read())
        return feed

    async def _read(self) -> None:
        while self._reading is asyncio.current_task() and (cursors := self._cursors()):
            try:
                news: Any = await redis().xread(cursors, count=_PAGE, block=_BLOCK_MS)
            except RedisError as error:
                logger.debug("Terminals wait for Redis: %s", error)
                await asyncio.sleep(_RECONNECT_SECONDS)
                continue
            if self._reading is asyncio.current_task():
                for key, rows in news or ():
                    self._feeds[key].extend(_entries(rows))

    def _cursors(self) -> dict[Any, Any]:
        long_ago = asyncio.get_running_loop().time() - _LINGER_SECONDS
        self._feeds = {
            key: feed
            for key, feed in self._feeds.items()
            if feed.waiters or feed.wanted_at > long_ago
        }
        return {key: str(feed.last) for key, feed in self._feeds.items()}


reader = _Reader()
