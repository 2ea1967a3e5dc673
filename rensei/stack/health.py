"""Asking a part of the stack whether it works."""

import os
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from apps.core.errors import Problem
from apps.core.text import one_line
from rensei.stack import programs


def is_healthy(url: str, *, timeout: float = 2) -> bool:
    try:
        with closing(HTTPConnection(urlsplit(url).netloc, timeout=timeout)) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False


def require_redis(url: str) -> None:
    import redis

    try:
        with redis.Redis.from_url(url, socket_connect_timeout=5, retry=None) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        message = f"Redis does not answer ({one_line(str(error))}). Check REDIS_URL."
        raise Problem("no_redis", message) from None


def bwrap() -> str:
    return os.environ.get("RENSEI_BWRAP") or programs.path_of("bwrap")
