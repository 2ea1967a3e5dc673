"""Reading a provider's error, and saying it in a line that names the next step."""

import json

from apps.core.text import one_line
from apps.profiles.arms import ModelAccess
from apps.profiles.models import Fault
from apps.profiles.providers import PROVIDERS
from apps.runner.redaction import Redactor


def classify(status: int, body: bytes) -> Fault:
    if status in (401, 403) or b"API_KEY_INVALID" in body:  # Google says so with a 400.
        return Fault.WRONG_KEY
    if status == 404:
        return Fault.UNKNOWN_MODEL
    if status in (402, 429):
        return Fault.RATE_LIMITED
    return Fault.UNAVAILABLE if status >= 500 or status == 408 else Fault.REJECTED


def provider_message(body: bytes, *, key: str) -> str:
    """All four wire formats put it at `error.message`. Some quote the key back."""
    try:
        message = str(json.loads(body)["error"]["message"])
    except (ValueError, KeyError, TypeError):
        message = body.decode(errors="replace")
    return one_line(Redactor([key])(message))


def explain(fault: Fault, access: ModelAccess, said: str = "") -> str:
    provider, detail = access.provider, f" ({said.rstrip('.')})" if said else ""
    match fault:
        case Fault.WRONG_KEY:
            variable = PROVIDERS[provider].key_variables[0]
            return (
                f"{provider} did not accept the API key{detail}. "
                f"Check {variable}, or the secret {access.secret_name or 'for this profile'}."
            )
        case Fault.UNKNOWN_MODEL:
            return f"{provider} has no model {access.model}{detail}. Check the name after --model."
        case Fault.RATE_LIMITED:
            return f"{provider} is limiting this key{detail}. Wait or raise its quota, then retry."
        case Fault.UNAVAILABLE:
            return f"{access.api_root} is not answering{detail}. Check the URL and the server."
    return f"{provider} rejected the request{detail}. Check the profile {access.profile}."
