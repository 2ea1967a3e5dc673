"""Repeating a GET with its last ETag. A 304 costs no quota."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from django.core.cache import cache
from redis import RedisError

from apps.core.text import digest
from apps.integrations.http import Client, following_query

_KEEP_SECONDS = 86_400
_LARGEST_KEPT_BYTES = 2**20


@dataclass(frozen=True)
class Reply:
    """No header is kept for callers, since an ETag covers only the body."""

    body: Any
    following: dict[str, str] | None
    """The next page's query when the body last changed. The list may have grown since."""


def get(client: Client, path: str, query: dict[str, Any]) -> Reply:
    name = f"github-reply:{digest(f'{client.connection.id} {path} {query}')}"
    etag, kept = "", (None, None)
    with suppress(RedisError):
        etag, kept = cache.get(name, (etag, kept))
    headers = {"If-None-Match": etag} if etag else {}
    response = client.request("GET", path, params=query or None, headers=headers)
    if etag and response.status_code == 304:
        return Reply(*kept)
    fresh = (client.json(response), following_query(response))
    if "etag" in response.headers and len(response.content) <= _LARGEST_KEPT_BYTES:
        with suppress(RedisError):
            cache.set(name, (response.headers["etag"], fresh), _KEEP_SECONDS)
    return Reply(*fresh)
