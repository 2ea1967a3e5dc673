"""How this user's package clients sign in to a registry."""

import netrc
import os
import re
from base64 import b64decode
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit


@dataclass(frozen=True)
class Login:
    secret: str = field(repr=False)
    username: str = ""
    """Empty for a bearer token."""


def login_in(url: str) -> Login | None:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.username and parts.password:
            return Login(unquote(parts.password), unquote(parts.username))
    return None


def netrc_login(url: str) -> Login | None:
    """Never its `default` entry, which would go to every public registry."""
    with suppress(OSError, ValueError, netrc.NetrcParseError):
        machines = netrc.netrc(os.environ.get("NETRC")).hosts
        username, _, password = machines.get(urlsplit(url).hostname or "", ("", "", ""))
        if username and password:
            return Login(password, username)
    return None


def npm_login(url: str, npmrc: Path) -> Login | None:
    """From the file, since npm does not print these. As in npm, the longest matching key wins."""
    settings = _settings_in(npmrc)
    key = url.partition(":")[2].rstrip("/") + "/"
    with suppress(ValueError):
        while len(key) > len("//"):
            if token := settings.get(f"{key}:_authToken"):
                return Login(token)
            if pair := settings.get(f"{key}:_auth"):
                username, _, password = b64decode(pair).decode().partition(":")
                return Login(password, username)
            if encoded := settings.get(f"{key}:_password"):
                return Login(b64decode(encoded).decode(), settings.get(f"{key}:username", ""))
            key = re.sub(r"([^/]+|/)$", "", key)
    return None


def _settings_in(npmrc: Path) -> dict[str, str]:
    try:
        text = npmrc.read_text(errors="replace")
    except OSError:
        return {}
    text = re.sub(r"\$\{(\w+)\??\}", lambda name: os.environ.get(name[1], ""), text)
    pairs = (line.partition("=") for line in text.splitlines())
    return {key.strip(): value.strip().strip("\"'") for key, _, value in pairs}
