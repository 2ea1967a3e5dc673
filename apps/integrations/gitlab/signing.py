"""Checking that a webhook is GitLab's: by its secret token, or by its signature."""

import base64
import hmac
from datetime import timedelta

from apps.integrations.contract import BadSignature, Headers
from apps.integrations.credentials import Credentials
from apps.integrations.http import at_epoch
from apps.integrations.signatures import require_among, require_equal, require_recent

_WEBHOOK_LIFETIME = timedelta(minutes=5)


def verify(held: Credentials, headers: Headers, body: bytes) -> None:
    """With a signing token stored, the secret token alone will not do: it travels in the clear."""
    if signing_token := held.get("signing_token"):
        _require_signature(key_of(signing_token), headers, body)
    elif "webhook-signature" in headers and "X-Gitlab-Token" not in headers:
        raise BadSignature("The request is signed, but the connection has no signing token.")
    else:
        require_equal(headers.get("X-Gitlab-Token"), held.get("webhook_secret", ""))


def key_of(signing_token: str) -> bytes:
    """Empty if it is no signing token."""
    try:
        return base64.b64decode(signing_token.removeprefix("whsec_"), validate=True)
    except ValueError:
        return b""


def _require_signature(key: bytes, headers: Headers, body: bytes) -> None:
    """As Standard Webhooks has it. The header may hold several signatures."""
    timestamp = headers.get("webhook-timestamp", "")
    signed = f"{headers.get('webhook-id', '')}.{timestamp}.".encode() + body
    expected = "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    require_among(headers.get("webhook-signature", "").split(), expected if key else "")
    require_recent(at_epoch(timestamp), _WEBHOOK_LIFETIME)
