from typing import Any

from apps.audit.models import Entry, SigningKey
from apps.verification.keys import to_jwk


def entries_after(seq: int, *, limit: int) -> list[dict[str, Any]]:
    entries = Entry.objects.filter(seq__gt=seq).order_by("seq")[:limit]
    return [entry.as_exported() for entry in entries]


def jwk_set() -> dict[str, list[dict[str, str]]]:
    keys = SigningKey.objects.order_by("created_at")
    return {"keys": [to_jwk(bytes(key.public_key)) for key in keys]}
