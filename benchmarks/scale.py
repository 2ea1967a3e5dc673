"""What gives way first as more sessions run at once. It has no target but that all are counted.

One real session's rows are copied. No runner runs: the benchmark sends their heartbeats, each every
two seconds with a line of output, and times the platform's own rounds over all of them.
"""

import asyncio
import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import count

import aiohttp
import django
import httpx

from apps.core.text import digest
from apps.runner.protocol import HEARTBEAT_SECONDS, RUNNER_ROUTES
from benchmarks import copies
from benchmarks.stack import ONE_AGENT, Stack, running, timed, until
from rensei.stack import processes

SIZES = (100, 200, 400, 1000, 10_000)
SECONDS = 8
CONNECTIONS = 64
FACTS = {"hostname": "bench", "version": "1", "capacity": 1, "harnesses": [], "sandboxed": True}

_numbers = count(1)


def one_running_session(stack: Stack) -> copies.Rows:
    """On a machine that has enrolled and never reports, so that only its lease can end it."""
    stack.rensei("pools", "set", "local", "--capacity", "0")
    invitation = json.loads(stack.rensei("machines", "add", "bench", "--json"))["token"]
    with httpx.Client(base_url=f"{stack.api.url}/daemon/v1", trust_env=False, timeout=30) as daemon:
        enrolment = {"token_hash": digest("bench"), "facts": FACTS}
        daemon.post("enrol", json=enrolment, headers={"Authorization": f"Bearer {invitation}"})
    repo = stack.repository()
    stack.api.post(f"runs/{stack.start(repo, workflow=ONE_AGENT, agent_command=':')}/cancel")
    until(lambda: not stack.sql("SELECT 1 FROM agent_sessions_session WHERE ended_at IS NULL"))
    with copies.rows_made(stack.database) as rows:
        stack.sql("UPDATE pools_machine SET seen_at = now() + '1 day', capacity = 1")
        stack.start(repo, workflow=ONE_AGENT, agent_command=":")
        until(lambda: stack.sql("SELECT 1 FROM agent_sessions_session WHERE state = 'running'"))
    stack.start(repo, workflow=ONE_AGENT, agent_command=":")  # One waits, so placement has work.
    return rows


async def heartbeats(url: str, sessions: int) -> tuple[float, float]:
    """How many were answered each second, and the median wait from when one was due, in ms."""
    began, waits, turns = time.monotonic(), list[float](), count()

    async def keep_sending(client: aiohttp.ClientSession) -> None:
        while time.monotonic() < began + SECONDS:
            due = began + (turn := next(turns)) * HEARTBEAT_SECONDS / sessions
            await asyncio.sleep(due - time.monotonic())
            line = {"number": next(_numbers), "kind": "output", "text": "A line of output.\n"}
            headers = {"Authorization": f"Bearer {turn % sessions}"}
            body = {"activity": [line], "held": []}
            async with client.post(
                f"{url}{RUNNER_ROUTES}/sync", json=body, headers=headers
            ) as reply:
                await reply.read()
            waits.append(1000 * (time.monotonic() - due))

    async with aiohttp.ClientSession(raise_for_status=True) as client:
        await asyncio.gather(*(keep_sending(client) for _ in range(CONNECTIONS)))
    return len(waits) / (time.monotonic() - began), statistics.median(waits)


def rounds(stack: Stack) -> dict[str, Callable[[], object]]:
    os.environ |= {"RENSEI_HOME": str(stack.home.path), "DJANGO_SETTINGS_MODULE": "rensei.settings"}
    django.setup()
    from apps.core.tenancy import across_orgs
    from apps.sessions.capacity import seats
    from apps.sessions.leases import reconcile_sessions
    from apps.workflows.selectors import runs_with_a_step_due

    def everywhere(read: Callable[[], Iterable[object]]) -> object:
        with across_orgs("a benchmark"):
            return list(read())

    return {
        "placing": partial(everywhere, seats),
        "leases": reconcile_sessions,
        "runs": partial(everywhere, runs_with_a_step_due),
    }


def cpu_seconds(stack: Stack) -> float:
    web = processes.find(stack.home.state()["processes"]["web"])
    return sum(web.cpu_times()[:2]) if web else 0


def main() -> int:
    with running(RENSEI_LEASE_SECONDS="3600") as stack:
        rows, timers, made, answered = one_running_session(stack), rounds(stack), 0, {}
        print(
            "sessions  beats due/s  answered/s  wait ms  web cores  " + " ms  ".join(timers), "ms"
        )
        for size in SIZES:
            copies.copy(stack.database, rows, range(made, made := size))
            cpu, began = cpu_seconds(stack), time.monotonic()
            answered[size], wait = asyncio.run(heartbeats(stack.api.url, size))
            cores = (cpu_seconds(stack) - cpu) / (time.monotonic() - began)
            each = [statistics.median(timed(one) for _ in range(3)) for one in timers.values()]
            print(
                f"{size:8,} {size / HEARTBEAT_SECONDS:12,.0f} {answered[size]:11.0f} {wait:8.0f}",
                f"{cores:10.2f}",
                *(f"{1000 * seconds:10.0f}" for seconds in each),
            )
        [(live,)] = stack.sql("SELECT count(*) FROM agent_sessions_session WHERE state = 'running'")
    figures = {"ours": round(max(answered.values())), "baseline": SIZES[-1] // HEARTBEAT_SECONDS}
    met = live == SIZES[-1] + 1
    print(json.dumps({"name": "scale", **figures, "unit": "heartbeats/s", "met": met}))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
