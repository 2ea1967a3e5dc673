"""Figures that any process may add to. Workers serve no metrics, so they meet in Redis."""

import logging
from functools import cache

from django.conf import settings
from redis import Redis, RedisError

ROUNDS, SESSIONS_ENDED, RUNS_ENDED = "rounds", "sessions-ended", "runs-ended"

logger = logging.getLogger(__name__)


@cache
def _redis() -> Redis:
    quickly = {"socket_timeout": 1, "socket_connect_timeout": 1, "retry": None}
    return Redis.from_url(settings.REDIS_URL, decode_responses=True, **quickly)


def _prefixed(key: str) -> str:
    return settings.CELERY_BROKER_TRANSPORT_OPTIONS["global_keyprefix"] + key


def add_one(tally: str, *labels: str) -> None:
    try:
        _redis().hincrby(_prefixed(f"metrics:{tally}"), " ".join(labels))
    except RedisError as error:
        logger.warning("One of %s is not counted: %s", tally, error)


def put(tally: str, label: str, value: float) -> None:
    try:
        _redis().hset(_prefixed(f"metrics:{tally}"), label, str(value))
    except RedisError as error:
        logger.warning("One of %s is not noted: %s", tally, error)


def read(tally: str) -> list[tuple[list[str], float]]:
    stored = _redis().hgetall(_prefixed(f"metrics:{tally}"))
    return [(str(labels).split(" "), float(value)) for labels, value in stored.items()]


def length_of_queue(name: str) -> int:
    return _redis().llen(_prefixed(name))
