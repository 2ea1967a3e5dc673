"""What the holder of a pen does, on its way to the runner."""

import asyncio
import json
from dataclasses import asdict
from uuid import UUID

from redis import RedisError

from apps.core.threads import in_thread
from apps.runner.protocol import HEARTBEAT_SECONDS, PenNews, Stroke
from apps.terminal.pens import generation_held
from apps.terminal.streams import Cursor, Entry, key_for, reader, redis

_KEPT_SECONDS = 60
_KEPT_STROKES = 1000
_LONGEST_POLL_SECONDS = 10


async def send(session_id: UUID, generation: int, stroke: Stroke | None = None) -> None:
    """With no stroke, it only tells the runner to look at who holds the pen."""
    key = key_for(session_id, "strokes")
    entry = json.dumps([generation, stroke and asdict(stroke)])
    pipeline = redis().pipeline()
    pipeline.xadd(key, {"json": entry}, maxlen=_KEPT_STROKES)
    pipeline.expire(key, _KEPT_SECONDS)
    await pipeline.execute()


async def news_for_the_runner(session_id: UUID, *, after: Cursor) -> PenNews:
    """A long poll. A stroke counts only if its generation is the pen's own."""
    entries = await _entries_after(session_id, after)
    held = await in_thread(generation_held, session_id)
    made = (json.loads(entry.json) for entry in entries)
    strokes = [Stroke(**stroke) for generation, stroke in made if stroke and generation == held]
    return PenNews(str(entries[-1].id if entries else after), held, strokes)


async def _entries_after(session_id: UUID, after: Cursor) -> list[Entry]:
    try:
        async with asyncio.timeout(_LONGEST_POLL_SECONDS):
            return await reader.after(key_for(session_id, "strokes"), after)
    except RedisError:
        await asyncio.sleep(HEARTBEAT_SECONDS)
    except TimeoutError:
        pass
    return []
