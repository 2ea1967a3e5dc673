"""Checking a webhook's signature."""

import hmac

from apps.integrations.contract import BadSignature


def require_equal(presented: str | None, expected: str) -> None:
    if not presented:
        raise BadSignature("The request has no signature.")
    if not (expected and hmac.compare_digest(presented.encode(), expected.encode())):
        raise BadSignature


def require_hmac(
    presented: str | None, secret: str, signed: bytes, *, prefix: str = "", hashed: str = "sha256"
) -> None:
    """With no secret stored, nothing is accepted: anyone could sign with an empty one."""
    expected = prefix + hmac.new(secret.encode(), signed, hashed).hexdigest()
    require_equal(presented, expected if secret else "")
