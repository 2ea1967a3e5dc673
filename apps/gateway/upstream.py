"""The line to the providers."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from apps.gateway.services import AdmittedCall
from apps.profiles.credentials import headers_for
from apps.profiles.faults import Complaint

if TYPE_CHECKING:
    import aiohttp

_PASSED_OUT = ("accept", "anthropic-beta", "anthropic-version", "openai-beta", "user-agent")
_MAX_ERROR_BYTES = 65536


@cache
def _client() -> "aiohttp.ClientSession":
    import aiohttp  # Slow to load, so not before the first model call.

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(sock_connect=15, sock_read=600),
    )


async def close() -> None:
    if _client.cache_info().currsize:
        await _client().close()


@cache
def _proxy_for(api_root: str) -> str | None:
    """Left to itself, aiohttp would look this up in a thread on every call, and `.netrc` too."""
    url = urlsplit(api_root)
    return None if proxy_bypass(url.netloc) else getproxies().get(url.scheme)


async def post(call: AdmittedCall, asked: Mapping[str, str]) -> "aiohttp.ClientResponse":
    access, url, body = call.spender.access, call.outgoing.url, call.outgoing.body
    headers = {
        "content-type": "application/json",
        **headers_for(access, call.key, method="POST", url=url, body=body),
        **{name: asked[name] for name in _PASSED_OUT if name in asked},
    }
    return await _client().post(
        url, data=body, headers=headers, allow_redirects=False, proxy=_proxy_for(access.api_root)
    )


async def complaint_in(reply: "aiohttp.ClientResponse") -> Complaint:
    body = b""
    async with reply:
        while len(body) < _MAX_ERROR_BYTES and (chunk := await reply.content.readany()):
            body += chunk
    headers = {name.lower(): value for name, value in reply.headers.items()}
    return Complaint(reply.status, body, headers)
