"""The data that an agent hands back with a pass. Whoever gave it the work knows the shape."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from apps.core.registry import Registry
from apps.sessions.models import Session

Data = dict[str, Any]

readers: Registry[Callable[[UUID, str], Data | None]] = Registry("reader of data")
"""Each takes a session's origin and the agent's JSON, and gives None if it asked for no data."""


def data_of(session: Session, text: str) -> Data | None:
    """Raises `Invalid`, with the cause, if it does not fit."""
    read = (readers[name](session.origin, text) for name in readers)
    return next((data for data in read if data is not None), None)
