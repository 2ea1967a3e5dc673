"""Checking a webhook's signature."""

import hmac
import time
from datetime import datetime, timedelta

from apps.integrations.contract import BadSignature


def require_among(presented: list[str], expected: str) -> None:
    if not any(presented):
        raise BadSignature("The request has no signature.")
    matches = (hmac.compare_digest(each.encode(), expected.encode()) for each in presented)
    if not (expected and any(matches)):
        raise BadSignature


def require_equal(presented: str | None, expected: str) -> None:
    require_among([presented or ""], expected)


def require_hmac(
    presented: str | None, secret: str, signed: bytes, *, prefix: str = "", hashed: str = "sha256"
) -> None:
    """With no secret stored, nothing is accepted: anyone could sign with an empty one."""
    expected = prefix + hmac.new(secret.encode(), signed, hashed).hexdigest()
    require_equal(presented, expected if secret else "")


def require_recent(sent_at: datetime | None, window: timedelta) -> None:
    """For a time that the signature covers, so that an old request cannot be sent again."""
    if sent_at is None or abs(time.time() - sent_at.timestamp()) > window.total_seconds():
        raise BadSignature(
            f"The request's time is not within {window.seconds} s of this machine's clock."
        )
