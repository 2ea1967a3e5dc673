"""The address at which a tunnel or a proxy serves the stack."""

import re

from apps.core.errors import Problem

VARIABLE = "RENSEI_PUBLIC_URL"
_ADDRESS = re.compile(r"(https?)://([\w.-]+)(?::(\d{1,5}))?/?", re.ASCII)
_USUAL_PORTS = {"http": 80, "https": 443}


def origin_of(url: str, *, given_as: str) -> str:
    """As a browser writes it in `Origin`, with which it is compared."""
    if not url:
        return ""
    found = _ADDRESS.fullmatch(url.lower())
    port = int(found[3] or _USUAL_PORTS[found[1]]) if found else 0
    if not (found and 0 < port < 2**16):
        message = f"{given_as} must be like https://HOST, with no path. Correct it."
        raise Problem("bad_public_url", message)
    scheme, host = found[1], found[2]
    return f"{scheme}://{host}" if port == _USUAL_PORTS[scheme] else f"{scheme}://{host}:{port}"
