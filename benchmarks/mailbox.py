"""From sending a message to its receipt, with 50 agents waiting, beside a bare insert and NOTIFY.

Ours is timed where agents meet it: from before the sender's MCP call until the recipient's long
poll has returned the message. Both calls are ruled on and signed. Each message is sent as soon as
the one before has been received, so it also meets that recipient's acknowledgement and next poll.
"""

import asyncio
import json
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import psycopg

from benchmarks.stack import Stack, running
from rensei.cli.client import Api

WAITING, SENDERS = 50, 7
WARM_UP, MESSAGES = 100, 10_000
TARGET_MS = 100
_LOST_AFTER_SECONDS = 10


@dataclass
class Tally:
    """A message is its number. Each sender's must reach each recipient in rising order."""

    times: list[float] = field(default_factory=list)
    received: dict[tuple[int, int], list[int]] = field(default_factory=lambda: defaultdict(list))
    arrivals: asyncio.Queue[float] = field(default_factory=asyncio.Queue)

    def note(self, recipient: int, number: int) -> None:
        self.received[number % SENDERS, recipient].append(number)
        self.arrivals.put_nowait(time.perf_counter())

    async def time_each(self, send: Callable[[int], Awaitable[object]]) -> None:
        for number in range(WARM_UP + MESSAGES):
            began = time.perf_counter()
            await send(number)
            arrived = await asyncio.wait_for(self.arrivals.get(), _LOST_AFTER_SECONDS)
            self.times.append(1000 * (arrived - began))

    @property
    def is_whole(self) -> bool:
        due = defaultdict(list)
        for number in range(WARM_UP + MESSAGES):
            due[number % SENDERS, number % WAITING].append(number)
        return self.received == due

    def p99(self, name: str) -> float:
        cuts = statistics.quantiles(self.times[WARM_UP:], n=100)
        fate = "none lost, repeated or reordered" if self.is_whole else "SOME LOST OR REORDERED"
        print(f"{name}: p50 {cuts[49]:.2f} ms, p99 {cuts[98]:.2f} ms; of {MESSAGES:,}, {fate}")
        return round(cuts[98], 2)


async def ours(stack: Stack) -> Tally:
    api, tally = Api.of(stack.home), Tally()
    keys = [api.post("spawn-keys", name=f"agent-{n}") for n in range(WAITING + SENDERS)]
    headers = {"Accept": "application/json, text/event-stream"}
    timeout = aiohttp.ClientTimeout(total=None)
    async with aiohttp.ClientSession(
        stack.home.state()["url"], headers=headers, timeout=timeout
    ) as http:

        async def call(agent: int, tool: str, **arguments: object) -> Any:
            params = {"name": tool, "arguments": arguments}
            request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            key = {"Authorization": f"Bearer {keys[agent]['key']}"}
            async with http.post("/mcp", json=request, headers=key) as reply:
                result = (await reply.json())["result"]
            if result.get("isError"):
                raise SystemExit(f"{tool} failed: {result}")
            return result["structuredContent"]

        async def wait(agent: int) -> None:
            inbox: Any = {"cursor": 0}
            while True:
                inbox = await call(agent, "a2a_inbox", after=inbox["cursor"], wait_seconds=600)
                for message in inbox["messages"]:
                    tally.note(agent, int(message["text"]))

        async def send(number: int) -> None:
            to = keys[number % WAITING]["handle"]
            await call(WAITING + number % SENDERS, "a2a_send_message", to=to, text=str(number))

        await _beside([wait(agent) for agent in range(WAITING)], tally.time_each(send))
    return tally


async def bare(stack: Stack) -> Tally:
    url, tally = stack.home.state()["settings"]["DATABASE_URL"], Tally()
    sender, *waiters = [
        await psycopg.AsyncConnection.connect(url, autocommit=True) for _ in range(1 + WAITING)
    ]
    await sender.execute("CREATE TABLE bare (number int PRIMARY KEY, recipient int)")
    for agent, connection in enumerate(waiters):
        await connection.execute(f"LISTEN agent_{agent}")

    async def wait(agent: int) -> None:
        async for notice in waiters[agent].notifies():
            tally.note(agent, int(notice.payload))

    async def send(number: int) -> None:
        await sender.execute(
            "WITH sent AS (INSERT INTO bare VALUES (%s, %s) RETURNING *) "
            "SELECT pg_notify('agent_' || recipient, number::text) FROM sent",
            [number, number % WAITING],
        )

    await _beside([wait(agent) for agent in range(WAITING)], tally.time_each(send))
    for connection in (sender, *waiters):
        await connection.close()
    return tally


async def _beside(waiters: list[Coroutine[Any, Any, None]], work: Awaitable[None]) -> None:
    async with asyncio.TaskGroup() as group:
        waiting = [group.create_task(waiter) for waiter in waiters]
        await work
        for task in waiting:
            task.cancel()


def main() -> int:
    with running() as stack:
        baseline = asyncio.run(bare(stack)).p99("bare")
        tally = asyncio.run(ours(stack))
    p99 = tally.p99("ours")
    met = p99 <= TARGET_MS and tally.is_whole
    print(
        json.dumps({"name": "mailbox", "ours": p99, "baseline": baseline, "unit": "ms", "met": met})
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
