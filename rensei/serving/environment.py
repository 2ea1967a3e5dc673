"""Checking a role's settings before Django reads them, so that a mistake is one clear line."""

import hmac
import os
import re
import socket

from apps.core.errors import Problem
from rensei.home import Home
from rensei.identity import identity_from
from rensei.stack import database, public

_KEYS = ("RENSEI_ENCRYPTION_KEY", "RENSEI_SECRET_KEY")
_REQUIRED = ("DATABASE_URL", "REDIS_URL", "RENSEI_URL", "RENSEI_HOME", *_KEYS)
_SHORTEST_KEY = 32
_APP_URL = "RENSEI_APP_DATABASE_URL"
_NUMBER = re.compile(r"RENSEI_\w*(SECONDS|RATE_LIMIT|PROXIES)")


def _refusal(message: str) -> Problem:
    return Problem("bad_settings", message)


def check() -> Home:
    if missing := [name for name in _REQUIRED if not os.environ.get(name, "").strip()]:
        raise _refusal(f"Set {', '.join(missing)}. Every role needs the same values.")
    for name in _KEYS:
        if len(os.environ[name]) < _SHORTEST_KEY:
            advice = "Make one with `openssl rand -hex 32`."
            raise _refusal(f"{name} needs at least {_SHORTEST_KEY} characters. {advice}")
    for name in ("RENSEI_URL", public.VARIABLE):
        os.environ[name] = public.origin_of(os.environ.get(name, ""), given_as=name)
    for name in filter(_NUMBER.fullmatch, os.environ):
        if not re.fullmatch("[0-9]+", os.environ[name]):
            raise _refusal(f"{name} must be a whole number. Correct or unset it.")
    if os.environ.get("RENSEI_LOG_FORMAT", "") not in ("", "text", "json"):
        raise _refusal("RENSEI_LOG_FORMAT must be text or json. Correct it.")
    home = Home.current()
    if home.state_file.exists():  # Its settings would override the environment's.
        advice = "Give the roles a folder of their own, or run `rensei down` and delete that file."
        raise _refusal(f"{home.state_file} belongs to `rensei up`. {advice}")
    home.create()
    require_the_first_key(home)
    return home


def fingerprint() -> str:
    return identity_from(os.environ["RENSEI_ENCRYPTION_KEY"])["name"]


def require_the_first_key(home: Home) -> None:
    """With another, `prepare` would change the password of a role that running pods use."""
    if home.mark.exists() and home.mark.read_text() != fingerprint():
        raise _refusal(
            f"RENSEI_ENCRYPTION_KEY is not the key that {home.path} was prepared with. "
            f"Restore it, or delete {home.mark} if the database now has this key."
        )


def reach_the_database(*, is_preparing: bool) -> None:
    """Unless the confined role is given, its password follows from the key, which all have."""
    owner_url = os.environ["DATABASE_URL"]
    database.require_ours(owner_url)
    if is_preparing:
        database.ensure_vectors(owner_url)
    if not os.environ.get(_APP_URL):
        key = os.environ["RENSEI_ENCRYPTION_KEY"].encode()
        password = hmac.digest(key, b"rensei-app-role-v1", "sha256").hex()
        url = database.application_url(owner_url, password=password, make=is_preparing)
        os.environ[_APP_URL] = url


def listener(default: str = "") -> socket.socket | None:
    if not (address := os.environ.get("RENSEI_LISTEN") or default):
        return None
    found = re.fullmatch(r"(?:\[(.+)\]|([^:]+)):(\d{1,5})", address, re.ASCII)
    if not found or int(found[3]) >= 2**16:
        raise _refusal("RENSEI_LISTEN must be like 0.0.0.0:8700 or [::]:8700. Correct it.")
    family = socket.AF_INET6 if found[1] else socket.AF_INET
    try:
        place = (found[1] or found[2], int(found[3]))
        return socket.create_server(
            place, family=family, backlog=1024, dualstack_ipv6=found[1] == "::"
        )
    except (OSError, ValueError) as error:
        raise _refusal(f"Cannot listen on {address} ({error}). Change RENSEI_LISTEN.") from None
