"""Checking that a webhook is GitLab's: by its secret token, or by its signature."""

from apps.core.signatures import BadSignature, require_equal, require_standard
from apps.integrations.contract import Headers
from apps.integrations.credentials import Credentials


def verify(held: Credentials, headers: Headers, body: bytes) -> None:
    """With a signing token stored, the secret token alone will not do: it travels in the clear."""
    if signing_token := held.get("signing_token"):
        require_standard(signing_token, headers, body)
    elif "webhook-signature" in headers and "X-Gitlab-Token" not in headers:
        raise BadSignature("The request is signed, but the connection has no signing token.")
    else:
        require_equal(headers.get("X-Gitlab-Token"), held.get("webhook_secret", ""))
