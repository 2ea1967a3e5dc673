"""The bytes that are hashed and signed. The chain and the verifier share this definition."""

import base64
import hashlib
import json
from collections.abc import Mapping
from types import NoneType
from typing import Any, NamedTuple

import rfc8785

GENESIS = "0" * 64
HASHED_FIELDS = ("org", "seq", "time", "type", "actor", "data", "prev", "key_id")
ROTATION = "signingkey.rotated"

_sorted_json = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode


class Fault(NamedTuple):
    name: str
    explanation: str


def entry_hash(entry: Mapping[str, Any]) -> str:
    body = {name: value for name, value in entry.items() if name not in ("hash", "sig")}
    canonical = _sorted_json(body).encode() if _is_simple(body) else rfc8785.dumps(body)
    return hashlib.sha256(canonical).hexdigest()


def _is_simple(value: Any) -> bool:
    """Whether `json`, which is quicker, writes it as RFC 8785 does.

    The two differ only in floats, large integers and the order of keys outside ASCII.
    """
    if type(value) is dict:
        return "".join(value).isascii() and all(map(_is_simple, value.values()))
    if type(value) is list:
        return all(map(_is_simple, value))
    return type(value) in (str, bool, NoneType) or (type(value) is int and abs(value) < 2**53)


def signed_bytes(hex_hash: str) -> bytes:
    return f"rensei-audit-v1\n{hex_hash}".encode()


def to_base64(raw: bytes) -> str:
    return base64.b64encode(raw).decode()


def from_base64(text: str) -> bytes:
    """Raises ValueError unless this is the one way to write the bytes."""
    if not isinstance(text, str) or to_base64(raw := base64.b64decode(text)) != text:
        raise ValueError("It is not canonical base64.")
    return raw


def is_entry(value: Any) -> bool:
    """Whether it has an entry's fields. One with no signature needs no key, and is `unsigned`."""
    if not isinstance(value, dict) or type(value.get("seq")) is not int or value["seq"] < 1:
        return False
    missing = {*HASHED_FIELDS, "hash"}.difference(value)
    return not missing or (missing == {"key_id"} and not value.get("sig"))


def content_fault(entry: Mapping[str, Any]) -> Fault | None:
    if not entry.get("sig"):
        return Fault("unsigned", "is not signed")
    try:
        intact = entry_hash(entry) == entry["hash"]
    except (ValueError, RecursionError):
        intact = False
    return None if intact else Fault("edit", "was edited: its content does not match its hash")
