"""How much of Linear's hourly budgets is left, by the headers of its last reply."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import httpx
from django.core.cache import cache
from redis import RedisError

from apps.integrations.http import at_epoch
from apps.integrations.models import Connection

_KEEP_SECONDS = 600


@dataclass(frozen=True)
class Budget:
    limit: float
    share_left: float
    resets_at: datetime | None


@dataclass(frozen=True)
class Quota:
    """Until a reply says otherwise: the smallest limit that Linear has published for an app."""

    requests_an_hour: float = 1200
    share_left: float = 1


def tightest(response: httpx.Response) -> Budget | None:
    budgets = (_budget(response, name) for name in ("endpoint-requests", "requests", "complexity"))
    return min(filter(None, budgets), key=lambda budget: budget.share_left, default=None)


def note(connection: Connection, response: httpx.Response) -> None:
    if (requests := _budget(response, "requests")) and (scarcest := tightest(response)):
        with suppress(RedisError):
            cache.set(_name(connection), (requests.limit, scarcest.share_left), _KEEP_SECONDS)


def last_seen(connection: Connection) -> Quota:
    with suppress(RedisError):
        return Quota(*cache.get(_name(connection), ()))
    return Quota()


def _name(connection: Connection) -> str:
    return f"linear-quota:{connection.id}"


def _budget(response: httpx.Response, name: str) -> Budget | None:
    limit, left, reset = (
        response.headers.get(f"x-ratelimit-{name}-{part}", "")
        for part in ("limit", "remaining", "reset")
    )
    with suppress(ValueError, ZeroDivisionError):
        return Budget(float(limit), float(left) / float(limit), at_epoch(reset, per_second=1000))
    return None
