"""Live frames, from a runner to its viewers. A frame's number is its id in the session's stream."""

import asyncio
import json
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import Any
from uuid import UUID

from redis import RedisError

from apps.runner.protocol import Frame, Frames
from apps.terminal.streams import Cursor, Entry, key_for, reader, redis

KEPT_SCREENS = 16
"""Frames are kept back to this many screens ago, which is about a megabyte."""
KEPT_SECONDS = 600
WINDOW_CHARACTERS = 256_000
"""How much a viewer may have been sent and not yet have drawn."""
_RETRY_SECONDS = 1


def as_json(kind: str, frame: Frame) -> str:
    return json.dumps({"type": kind, **asdict(frame)}, separators=(",", ":"))


async def publish(session_id: UUID, batch: Frames) -> bool:
    """Says whether viewers can follow on. If not, frames were lost and they need a screen."""
    stream, screen, marks = (key_for(session_id, kind) for kind in ("frames", "screen", "marks"))
    pipeline = redis().pipeline()
    pipeline.xrevrange(stream, count=1)
    pipeline.lindex(marks, KEPT_SCREENS - 1)
    for frame in batch.frames:  # Redis refuses a number that it has had.
        pipeline.xadd(stream, {"json": as_json("frame", frame)}, id=f"{frame.number}-0")
    if batch.screen:
        pipeline.set(screen, as_json("screen", batch.screen))
        pipeline.lpush(marks, batch.number)
        pipeline.ltrim(marks, 0, KEPT_SCREENS - 1)
        # It tells those who have missed something that there is a screen.
        pipeline.xadd(stream, {"json": ""}, id=f"{batch.number}-1")
    for key in (stream, screen, marks):
        pipeline.expire(key, KEPT_SECONDS)
    newest, oldest_mark, *_ = await pipeline.execute(raise_on_error=False)
    if batch.screen and oldest_mark:
        await redis().xtrim(stream, minid=oldest_mark, approximate=False)
    had = Cursor.parse(newest[0][0]).major if newest else 0
    return bool(batch.screen) or had >= batch.number - len(batch.frames)


class Viewing:
    """One viewer's way through a stream: every frame in order, or a screen in place of many."""

    def __init__(self, session_id: UUID, *, after: int | None) -> None:
        self._stream = key_for(session_id, "frames")
        self._screen = key_for(session_id, "screen")
        self._cursor = Cursor(after or 0)
        self._number = after or 0
        self._needs_a_screen = after is None
        self._undrawn: dict[int, int] = {}
        self._undrawn_characters = 0
        self._has_drawn = asyncio.Event()

    def note_drawn(self, number: int) -> None:
        for each in [each for each in self._undrawn if each <= number]:
            self._undrawn_characters -= self._undrawn.pop(each)
        self._has_drawn.set()

    async def messages(self) -> AsyncIterator[str]:
        while True:
            try:
                if self._needs_a_screen and (screen := await self._later_screen()):
                    yield screen
                for entry in await reader.after(self._stream, self._cursor):
                    if message := self._take(entry):
                        yield message
                    if self._undrawn_characters > WINDOW_CHARACTERS:
                        await self._let_it_catch_up()
                        break
            except RedisError:
                await asyncio.sleep(_RETRY_SECONDS)

    async def _later_screen(self) -> str | None:
        stored: Any = await redis().get(self._screen)
        self._needs_a_screen = False
        if stored is None or (number := json.loads(stored)["number"]) <= self._number:
            return None
        self._cursor = Cursor(number)
        return self._sent(number, stored)

    def _take(self, entry: Entry) -> str | None:
        self._cursor = entry.id
        if entry.json and entry.id.major == self._number + 1:
            return self._sent(entry.id.major, entry.json)
        self._needs_a_screen |= entry.id.major > self._number
        return None

    def _sent(self, number: int, message: str) -> str:
        self._number, self._undrawn[number] = number, len(message)
        self._undrawn_characters += len(message)
        return message

    async def _let_it_catch_up(self) -> None:
        while self._undrawn_characters > WINDOW_CHARACTERS // 2:
            self._has_drawn.clear()
            await self._has_drawn.wait()
        self._needs_a_screen = True
