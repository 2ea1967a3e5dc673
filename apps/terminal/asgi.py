"""The routes on which a runner sends its frames and its recording, and hears from the pen."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Annotated, Any
from uuid import UUID

from pydantic import Field
from redis import RedisError
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Send

from apps.core.tenancy import tenant
from apps.core.threads import in_thread
from apps.core.validation import parsed
from apps.runner.protocol import RUNNER_ROUTES, Frames, RecordingPart
from apps.sessions.asgi import door
from apps.sessions.models import Session
from apps.sessions.selectors import SessionOver, owner_of, presented_token
from apps.terminal import frames, recordings, strokes
from apps.terminal.streams import Cursor

_BELIEVED_SECONDS = 2
_RETRY_SECONDS = 1


@dataclass(frozen=True)
class _Poll:
    after: Annotated[str, Field(pattern=r"^\d{1,18}-\d{1,18}$")]


async def _frames(session_id: UUID, body: bytes) -> dict[str, Any]:
    try:
        return {"wants_screen": not await frames.publish(session_id, parsed(body, Frames))}
    except RedisError:
        await asyncio.sleep(_RETRY_SECONDS)
        return {"wants_screen": True}


async def _pen(session_id: UUID, body: bytes) -> dict[str, Any]:
    after = Cursor.parse(parsed(body, _Poll).after)
    return asdict(await strokes.news_for_the_runner(session_id, after=after))


async def _recording(session_id: UUID, body: bytes) -> dict[str, Any]:
    return {"stored": await recordings.accept_part(session_id, parsed(body, RecordingPart))}


ROUTES: dict[str, Callable[[UUID, bytes], Awaitable[dict[str, Any]]]] = {
    f"{RUNNER_ROUTES}/frames": _frames,
    f"{RUNNER_ROUTES}/pen": _pen,
    f"{RUNNER_ROUTES}/recording": _recording,
}


@lru_cache(maxsize=1024)
def _live_owner_of(token: str, period: int) -> tuple[UUID, UUID]:
    """The fence. Frames are many and change nothing, so it is looked at once in each period."""
    org_id, session_id = owner_of(token, "runner")
    with tenant(org_id):
        if not Session.objects.filter(id=session_id, ended_at=None).exists():
            raise SessionOver
    return org_id, session_id


@door
async def application(request: Request, send: Send) -> None:
    token, period = presented_token(request.headers), int(time.monotonic() / _BELIEVED_SECONDS)
    org_id, session_id = await in_thread(_live_owner_of, token, period)
    with tenant(org_id):
        answer = await ROUTES[request.scope["path"]](session_id, await request.body())
    await JSONResponse(answer)(request.scope, request.receive, send)
