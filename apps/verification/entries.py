"""The bytes that are hashed and signed. The chain and the verifier share this definition."""

import hashlib
from collections.abc import Mapping
from typing import Any

import rfc8785

GENESIS = "0" * 64
HASHED_FIELDS = ("org", "seq", "time", "type", "actor", "data", "prev", "key_id")


def entry_hash(entry: Mapping[str, Any]) -> str:
    body = {name: value for name, value in entry.items() if name not in ("hash", "sig")}
    return hashlib.sha256(rfc8785.dumps(body)).hexdigest()


def signed_bytes(hex_hash: str) -> bytes:
    return f"rensei-audit-v1\n{hex_hash}".encode()
