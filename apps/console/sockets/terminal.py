"""One page's connection to one session's terminal."""

import asyncio
import json
import logging
import random
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Any, TypeVar

from channels.consumer import get_handler_name
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.db import OperationalError
from django.http import QueryDict
from redis import RedisError

from apps.console.sockets import messages
from apps.console.sockets.visitors import visitor_at
from apps.core.errors import NotFound, Problem, Refusal, Unavailable
from apps.core.tenancy import tenant
from apps.core.threads import in_thread
from apps.core.validation import parsed
from apps.core.wakeups import bell_for
from apps.runner.protocol import Size, Stroke
from apps.swarm.steering import steer_session
from apps.terminal import frames, pens, strokes
from apps.terminal.standing import last_screen_of

T = TypeVar("T")

ACCESS_LOST, TOO_FAST, TRY_AGAIN = 4403, 4429, 4503
MAX_MESSAGES_PER_SECOND = 200
IDLE_SECONDS = 1800
_RENEW_SECONDS = 15
_LOOK_ANYWAY_SECONDS = 120
"""For what sends no wake-up, such as a sign-in that has expired."""
_LEFT_ON_PURPOSE = (1000, 1001)
_GONE_OR_AWAY = (OSError, RuntimeError, OperationalError)
_NOT_DONE = Unavailable("That was not done, since a server is not answering. Try again.")

logger = logging.getLogger(__name__)


class TerminalConsumer(AsyncWebsocketConsumer):
    generation: int | None = None
    """Under which this connection holds the pen."""
    tasks: tuple[asyncio.Task[None], ...] = ()

    async def dispatch(self, message: Any) -> None:
        """Without Channels' hop to a thread to close connections, which `in_thread` sees to."""
        await getattr(self, get_handler_name(message))(message)

    async def connect(self) -> None:
        scope: Any = self.scope
        self.session_id = scope["url_route"]["kwargs"]["session_id"]
        self.cookie = scope["cookies"].get(settings.SESSION_COOKIE_NAME, "")
        try:
            self.person, self.standing = await in_thread(
                visitor_at, self.session_id, cookie=self.cookie
            )
        except NotFound:
            await self.accept()  # A browser shows its page no code for a refused handshake.
            await self.close(ACCESS_LOST)
            return
        after = QueryDict(scope["query_string"]).get("after", "")
        self.after = int(after) if after.isdecimal() and len(after) < 19 else None
        self.viewing = frames.Viewing(self.session_id, after=self.after)
        self.arrivals: deque[float] = deque([0], maxlen=MAX_MESSAGES_PER_SECOND)
        self.used_at = time.monotonic()
        self.looking = asyncio.Lock()
        self.told: dict[str, Any] = {}
        await self.accept()
        self.tasks = tuple(
            asyncio.create_task(self._or_close(job)) for job in (self._show, self._watch)
        )

    async def disconnect(self, code: int) -> None:
        for task in self.tasks:
            task.cancel()
        if code in _LEFT_ON_PURPOSE:
            await self._release("left")

    async def _or_close(self, job: Callable[[], Awaitable[None]]) -> None:
        try:
            await job()
        except Exception as error:
            if not isinstance(error, _GONE_OR_AWAY):
                logger.exception("A terminal's connection failed")
            await self._close(TRY_AGAIN)

    async def _close(self, code: int) -> None:
        for task in set(self.tasks) - {asyncio.current_task()}:
            task.cancel()
        self.tasks = ()
        with suppress(OSError, RuntimeError):
            await self.close(code)

    async def _show(self) -> None:
        if self.standing.has_ended:
            screen = await self._call(last_screen_of, self.session_id)
            await self.send(frames.as_json("screen", screen))
            return
        async for message in self.viewing.messages():
            await self.send(message)

    async def _watch(self) -> None:
        member = self.person.membership
        with bell_for([self.session_id, member.org_id, member.user_id]) as bell:
            while self.tasks:
                bell.clear()
                await self._look()
                # At random, or viewers that came back together would all look at once for ever.
                longest = _RENEW_SECONDS if self.generation else _LOOK_ANYWAY_SECONDS
                with suppress(TimeoutError):
                    await asyncio.wait_for(bell.wait(), random.uniform(1, longest))

    async def _look(self) -> None:
        """Tell the page how things stand, or close it if its person has lost a role."""
        async with self.looking:
            if not await self._has_kept_their_role():
                await self._release("lost_role")
                await self._close(ACCESS_LOST)
                return
            if self.generation != self.standing.generation or self.standing.has_ended:
                self.generation = None
            elif time.monotonic() - self.used_at > IDLE_SECONDS:
                await self._release("idle")
            else:
                await self._call(pens.renew_pen, self.session_id, self.generation)
            news = {"type": "standing", **asdict(self.standing), "mine": bool(self.generation)}
            if news != self.told:
                self.told = news
                await self.send(json.dumps(news))

    async def _has_kept_their_role(self) -> bool:
        was_a_member = self.standing.is_a_member
        try:
            self.person, self.standing = await in_thread(
                visitor_at, self.session_id, cookie=self.cookie
            )
        except NotFound:
            return False
        return self.standing.is_a_member or not was_a_member

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if not self.tasks:
            return
        self.arrivals.append(now := time.monotonic())
        if len(self.arrivals) == self.arrivals.maxlen and now - self.arrivals[0] < 1:
            await self._close(TOO_FAST)
            return
        try:
            shape: Any = messages.Message
            await self._obey(parsed(bytes_data or (text_data or "").encode(), shape))
        except (Problem, OperationalError, RedisError) as error:
            problem = error if isinstance(error, Problem) else _NOT_DONE
            await self.send(json.dumps({"type": "problem", **problem.as_json()}))

    async def _obey(self, message: messages.Message) -> None:
        if isinstance(message, messages.Drawn):
            self.viewing.note_drawn(message.number)
            return
        self.used_at, who = time.monotonic(), {"actor": self.person, "session_id": self.session_id}
        match message:
            case messages.Take(resuming=resuming):
                async with self.looking:
                    self.generation = await self._call(pens.take_pen, **who, resuming=resuming)
                await self._tell_the_runner()
            case messages.Release():
                await self._release("released")
            case messages.Keys(text=text):
                await self._stroke(Stroke("keys", text))
            case messages.Resize(columns=columns, rows=rows):
                await self._stroke(Stroke("size", str(Size(columns, rows))))
            case messages.Ask(type=request):
                await self._call(pens.note_request, **who, generation=self._held, request=request)
                await self._stroke(Stroke(request))
            case messages.Say(text=text) if self._held:
                await self._call(steer_session, **who, text=text)
                await self.send(json.dumps({"type": "said"}))

    @property
    def _held(self) -> int:
        if self.generation is None:
            raise Refusal("pen_moved", "Take the pen first.")
        return self.generation

    async def _stroke(self, stroke: Stroke) -> None:
        await strokes.send(self.session_id, self._held, stroke)

    async def _tell_the_runner(self) -> None:
        with suppress(RedisError):  # It looks by itself before long.
            await strokes.send(self.session_id, 0)

    async def _release(self, why: str) -> None:
        if (generation := self.generation) is None:
            return
        pen = {"session_id": self.session_id, "generation": generation}
        await self._call(pens.release_pen, actor=self.person, why=why, **pen)
        self.generation = None
        await self._tell_the_runner()

    async def _call(self, service: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        with tenant(self.person.membership.org_id):
            return await in_thread(service, *args, **kwargs)
