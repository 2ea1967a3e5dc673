"""Checking a webhook's signature."""

import base64
import hmac
import re
import secrets
import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from apps.core.errors import Problem

_STANDARD_PREFIX = "whsec_"
_STANDARD_LIFETIME = timedelta(minutes=5)


class BadSignature(Problem):
    status = 401

    def __init__(self, why: str = "The signature does not match the body.") -> None:
        super().__init__("bad_signature", f"{why} Check the webhook's secret.")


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


def new_standard_secret() -> str:
    return _STANDARD_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def standard_key(secret: str) -> bytes:
    """Empty if the secret is not written as Standard Webhooks writes one."""
    try:
        return base64.b64decode(secret.removeprefix(_STANDARD_PREFIX), validate=True)
    except ValueError:
        return b""


def require_standard(secret: str, headers: Mapping[str, str], body: bytes) -> None:
    """As Standard Webhooks has it. The header may hold several signatures."""
    key, timestamp = standard_key(secret), headers.get("webhook-timestamp", "")
    signed = f"{headers.get('webhook-id', '')}.{timestamp}.".encode() + body
    expected = "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    require_among(headers.get("webhook-signature", "").split(), expected if key else "")
    is_a_time = re.fullmatch(r"[0-9]{1,11}", timestamp)
    sent_at = datetime.fromtimestamp(int(timestamp), UTC) if is_a_time else None
    require_recent(sent_at, _STANDARD_LIFETIME)
