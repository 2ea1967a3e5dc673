"""A ticket as the outside sees it: a sender that repeats itself, and a person who signs off."""

import base64
import hmac
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random

import httpx
import psycopg

from apps.core.errors import Problem
from apps.core.signatures import standard_key
from benchmarks.soaking.orgs import BASE, Org
from benchmarks.stack import Stack

PATIENCE_SECONDS = 300
_LOOK_SECONDS = 0.3
_STATUS = "SELECT id, status FROM workflows_run WHERE title = %s ORDER BY created_at LIMIT 1"


@dataclass(frozen=True)
class Signoff:
    commit: str
    base_then: str
    """Where the base branch was, just before the person signed."""


@dataclass
class Ticket:
    """With the outside's own record of what it did, which no fault can touch."""

    name: str
    org: Org
    copies: int = 1
    clicks: int = 1
    deliveries: int = 0
    signoffs: list[Signoff] = field(default_factory=list)


def tickets_for(orgs: list[Org], count: int, random: Random) -> list[Ticket]:
    return [
        Ticket(
            f"soak-{number}",
            orgs[number % len(orgs)],
            copies=random.randint(1, 3),
            clicks=random.choice([1, 1, 2]),
        )
        for number in range(count)
    ]


def see_through(stack: Stack, ticket: Ticket) -> None:
    """Nobody retries or repairs a run. One that needs that is left as it is."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    with ThreadPoolExecutor() as senders:
        ticket.deliveries += sum(senders.map(deliver, [ticket] * ticket.copies))
    status = "running"
    while status in ("running", "waiting") and time.monotonic() < deadline:
        time.sleep(_LOOK_SECONDS)
        with suppress(psycopg.OperationalError, Problem):
            for run, status in stack.sql(_STATUS, ticket.name):
                if status == "waiting":
                    _sign_off(stack, ticket, f"runs/{run}")
    ticket.deliveries += deliver(ticket)


def deliver(ticket: Ticket, *, delivery: str = "") -> bool:
    """As Standard Webhooks has it: again and again under one id, until it is accepted."""
    body, delivery = json.dumps({"name": ticket.name}), delivery or ticket.name
    deadline = time.monotonic() + PATIENCE_SECONDS
    with httpx.Client(trust_env=False, verify=False, timeout=30) as http:  # It is plain HTTP.
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                headers = _signed(ticket.org.secret, delivery, body)
                if http.post(ticket.org.webhook, content=body, headers=headers).is_success:
                    return True
            time.sleep(1)
    return False


def _signed(secret: str, delivery: str, body: str) -> dict[str, str]:
    now = str(int(time.time()))
    signature = hmac.digest(standard_key(secret), f"{delivery}.{now}.{body}".encode(), "sha256")
    return {
        "webhook-id": delivery,
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }


def _sign_off(stack: Stack, ticket: Ticket, run: str) -> None:
    api = ticket.org.api
    for gate in api.get(run)["gates"]:
        base = stack.call("git", "rev-parse", BASE, cwd=ticket.org.repository).strip()
        ticket.signoffs.append(Signoff(gate["commit"], base))  # First: the reply may be lost.
        with ThreadPoolExecutor() as hand:
            for _ in range(ticket.clicks):  # If none gets through, the run is still waiting.
                hand.submit(api.post, f"{run}/approve", commit=gate["commit"])
