"""200 viewers of one terminal at 30 frames a second, beside Channels' stock Redis layer.

Ours is the whole way: from before a runner's call with a frame, through the real web process and
its checks, to a signed-in viewer's socket. The baseline is the least that a consumer can do with
`group_send`, on the same Redis and the same kind of server. One process plays all the viewers.
"""

import asyncio
import json
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import aiohttp
import psycopg
from channels_redis.core import RedisChannelLayer

from apps.core.text import digest
from apps.runner.protocol import RUNNER_ROUTES
from benchmarks import stock_layer
from benchmarks.stack import Stack, running
from rensei.cli.client import Api

VIEWERS, FRAMES_PER_SECOND, FRAME_BYTES = 200, 30, 1000
WARM_UP, FRAMES = 30, 600
TARGET_MS, TARGET_RATIO = 50, 10
_LOST_AFTER_SECONDS = 60
_DRAWN_EVERY_FRAMES = 30
_TOKEN = "the-benchmark-plays-the-runner"

Publish = Callable[[dict[str, object]], Awaitable[object]]


@dataclass
class Tally:
    sent_at: dict[int, float] = field(default_factory=dict)
    times: list[float] = field(default_factory=list)
    seen: list[list[int]] = field(default_factory=list)

    async def view(self, connection: aiohttp.ClientWebSocketResponse) -> None:
        self.seen.append(seen := [])
        async for message in connection:
            if (frame := json.loads(message.data))["type"] != "frame":
                continue
            seen.append(number := frame["number"])
            if number > WARM_UP:
                self.times.append(1000 * (time.perf_counter() - self.sent_at[number]))
            if number == WARM_UP + FRAMES:
                return
            if number % _DRAWN_EVERY_FRAMES == 0:
                await connection.send_json({"type": "drawn", "number": number})

    async def play(self, publish: Publish) -> None:
        began = time.perf_counter()
        for number in range(1, WARM_UP + FRAMES + 1):
            # From when it is due, so that a publisher that is held up cannot hide a delay.
            self.sent_at[number] = due = began + number / FRAMES_PER_SECOND
            await asyncio.sleep(due - time.perf_counter())
            await publish({"number": number, "size": "", "text": "x" * FRAME_BYTES})

    async def measure(self, http: aiohttp.ClientSession, url: str, publish: Publish) -> None:
        connections = [await http.ws_connect(url) for _ in range(VIEWERS)]
        viewing = asyncio.gather(*map(self.view, connections))
        await asyncio.sleep(3)  # Until each has been let in.
        await self.play(publish)
        with suppress(TimeoutError):
            await asyncio.wait_for(viewing, _LOST_AFTER_SECONDS)
        await asyncio.gather(*(connection.close() for connection in connections))

    @property
    def is_whole(self) -> bool:
        return self.seen == [list(self.sent_at)] * VIEWERS

    def p99(self, name: str) -> float:
        cuts, lost = statistics.quantiles(self.times, n=100), VIEWERS * FRAMES - len(self.times)
        print(f"{name}: p50 {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms, {lost:,} deliveries lost")
        return round(cuts[98], 1)


def _client(url: str) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        url,
        headers={"Origin": url},
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.CookieJar(unsafe=True),
    )


def _silent_session(stack: Stack) -> str:
    """A real session that prints nothing, whose runner's token the benchmark takes over."""
    order = {"title": "Watch", "test_command": "true", "agent_command": "sleep 600"}
    Api.of(stack.home).post("runs", repository=str(stack.repository()), **order)
    take = "UPDATE agent_sessions_session SET runner_token_hash = %s WHERE state = 'running'"
    with psycopg.connect(stack.home.state()["settings"]["DATABASE_URL"], autocommit=True) as db:
        while not db.execute("SELECT FROM agent_sessions_ruling").rowcount:
            time.sleep(0.1)
        [(session_id,)] = db.execute(f"{take} RETURNING id", [digest(_TOKEN)])
    return str(session_id)


async def ours(stack: Stack) -> Tally:
    session_id, tally = _silent_session(stack), Tally()
    async with _client(stack.home.state()["url"]) as http:
        await http.get(Api.of(stack.home).sign_in_link())

        async def publish(frame: dict[str, object]) -> None:
            batch = {"number": frame["number"], "frames": [frame]}
            token = {"Authorization": f"Bearer {_TOKEN}"}
            async with http.post(f"{RUNNER_ROUTES}/frames", json=batch, headers=token) as reply:
                reply.raise_for_status()

        await tally.measure(http, f"/sessions/{session_id}/terminal", publish)
    return tally


@asynccontextmanager
async def _stock_server(redis_url: str) -> AsyncIterator[str]:
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        command = [sys.executable, "-m", stock_layer.__name__, str(listener.fileno())]
        options = {"env": {"REDIS_URL": redis_url}, "pass_fds": [listener.fileno()]}
        with subprocess.Popen(command, **options) as server:  # type: ignore[call-overload]
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.kill()


async def stock(stack: Stack) -> Tally:
    redis_url, tally = stack.home.state()["settings"]["REDIS_URL"], Tally()
    layer = RedisChannelLayer(**stock_layer.options(redis_url))

    async def publish(frame: dict[str, object]) -> None:
        text = json.dumps({"type": "frame", **frame})
        await layer.group_send(stock_layer.GROUP, {"type": "frame", "text": text})

    async with _stock_server(redis_url) as url, _client(url) as http:
        await tally.measure(http, "/", publish)
    return tally


def main() -> int:
    with running() as stack:
        baseline = asyncio.run(stock(stack)).p99("stock layer")
        tally = asyncio.run(ours(stack))
    p99 = tally.p99("ours")
    met = tally.is_whole and p99 <= TARGET_MS and p99 * TARGET_RATIO <= baseline
    result = {"name": "fanout", "ours": p99, "baseline": baseline, "unit": "ms", "met": met}
    print(json.dumps(result))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
