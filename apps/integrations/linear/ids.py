"""Ids for what we create. Linear refuses a second use of one, so a retry adds nothing."""

from hashlib import sha256
from uuid import UUID

_CHECKED = 10


def own_id(*parts: object) -> str:
    """The same for the same parts, in the UUID v4 form that Linear asks for."""
    seed = sha256(" ".join(map(str, parts)).encode()).digest()
    return _completed(UUID(bytes=seed[:16], version=4))


def is_own(comment_id: str) -> bool:
    """The end of our ids is a hash of their start, so a comment needs no marker in its text."""
    return comment_id == _completed(UUID(comment_id))


def _completed(uuid: UUID) -> str:
    start = uuid.bytes[:_CHECKED]
    return str(UUID(bytes=(start + sha256(b"rensei" + start).digest())[:16]))
