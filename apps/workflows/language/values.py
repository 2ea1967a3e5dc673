"""The data that flows through a run: its limits, and how it is written into text."""

import json
import math
from typing import Any

from apps.core.errors import Invalid
from apps.core.text import storable

MAX_DATA_CHARACTERS = 262_144
MAX_DATA_DEPTH = 20
MAX_LIST_ITEMS = 1000
_LARGEST_INTEGER = 2**63 - 1


def as_text(value: Any) -> str:
    """Neither CEL nor PostgreSQL keeps the order of keys, so they are sorted."""
    return (
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
    )


def keepable(value: Any, name: str) -> Any:
    """The value as PostgreSQL and CEL can hold it. Raises `Invalid` past a limit."""
    kept = _plain(value, name, depth=0)
    if len(json.dumps(kept, ensure_ascii=False)) > MAX_DATA_CHARACTERS:
        raise _past(name, f"holds more than {MAX_DATA_CHARACTERS:,} characters")
    return kept


def _past(name: str, limit: str) -> Invalid:
    return Invalid("too_large", f"{name} {limit}. Pass on less.")


def _plain(value: Any, name: str, *, depth: int) -> Any:
    if depth > MAX_DATA_DEPTH:
        raise _past(name, f"is nested more than {MAX_DATA_DEPTH} deep")
    match value:
        case str():
            return storable(value)
        case dict() | list() if len(value) > MAX_LIST_ITEMS:
            raise _past(name, f"has a list or an object of more than {MAX_LIST_ITEMS:,} items")
        case dict():
            return {storable(str(k)): _plain(v, name, depth=depth + 1) for k, v in value.items()}
        case list():
            return [_plain(each, name, depth=depth + 1) for each in value]
        case None:
            return None
        case int() if abs(value) <= _LARGEST_INTEGER:
            return value
        case float() if math.isfinite(value) and abs(value) < 1e16:  # Or jsonb makes it whole.
            return value
    raise Invalid("invalid", f"{name} holds a value that is no JSON, or too large. Make it text.")
