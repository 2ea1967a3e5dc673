"""Reading a provider's error, and saying it in a line that names the next step."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from apps.core.text import one_line
from apps.profiles.arms import ModelAccess
from apps.profiles.catalog import key_variables
from apps.profiles.models import Fault
from apps.runner.redaction import Redactor

# Anthropic says so with a 400. Its other 400s quote the request, ahead of a colon.
_NO_CREDIT = re.compile(r"(Your credit balance is too low|You have reached your )(?!.*: )")
_NO_QUOTA = re.compile(
    rb"insufficient_quota|credit_balance_exhausted|billing_hard_limit|(spend|usage)_limit_"
    rb"|used all available credits|Insufficient balance"
)
_WRONG_KEY = re.compile(rb"API_KEY_INVALID|Incorrect API key")  # A 400 from Google, and from xAI.
_LIMITED_IN_A_STREAM = re.compile(rb'rate_limit|too_many_requests|"code": "?429')


@dataclass(frozen=True)
class Complaint:
    """A provider's answer to a call that it did not serve."""

    status: int
    body: bytes
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def in_a_stream(cls, event: bytes) -> "Complaint":
        """The reply had begun with a 200, so only the event says what is wrong."""
        limited = _LIMITED_IN_A_STREAM.search(event) or _NO_QUOTA.search(event)
        return cls(429 if limited else 503, event)

    @property
    def is_out_of_quota(self) -> bool:
        if self.status == 400:
            return bool(_NO_CREDIT.match(self._message))
        return self.status == 402 or (
            self.status in (403, 429) and bool(_NO_QUOTA.search(self.body))
        )

    @property
    def fault(self) -> Fault:
        if self.is_out_of_quota:
            return Fault.RATE_LIMITED
        if self.status == 429:  # No wait helps a request that is larger than the whole limit.
            too_large = self._message.startswith("Request too large")
            return Fault.REJECTED if too_large else Fault.RATE_LIMITED
        if self.status in (401, 403) or _WRONG_KEY.search(self.body):
            return Fault.WRONG_KEY
        if self.status == 404:
            return Fault.UNKNOWN_MODEL
        return Fault.UNAVAILABLE if self.status >= 500 or self.status == 408 else Fault.REJECTED

    def said(self, *, key: str) -> str:
        """Some providers quote the key back."""
        return one_line(redactor_of(key)(self._message))

    @property
    def _message(self) -> str:
        """At `error.message` in all four formats. Some put it at `error`, or at `message`."""
        text = self.body.decode(errors="replace")
        try:
            found: Any = json.loads(text)
        except (ValueError, RecursionError):
            return text
        found = found[0] if found and isinstance(found, list) else found
        for name in ("error", "message"):
            found = found.get(name, found) if isinstance(found, dict) else found
        return found if isinstance(found, str) else text


def redactor_of(key: str) -> Redactor:
    return Redactor([key, *key.split()])


def explain(fault: Fault, access: ModelAccess, said: str = "") -> str:
    provider, detail = access.provider, f" ({said.rstrip('.')})" if said else ""
    match fault:
        case Fault.WRONG_KEY:
            what, variable = "API key", key_variables(provider)[0]
            if access.aws_service:
                what, variable = "cloud credentials", "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            return (
                f"{provider} did not accept the {what}{detail}. "
                f"Check {variable}, or the secret {access.secret_name or 'for this profile'}."
            )
        case Fault.UNKNOWN_MODEL:
            return f"{provider} has no model {access.model}{detail}. Check the name after --model."
        case Fault.RATE_LIMITED:
            return f"{provider} is limiting this key{detail}. Wait, or raise its quota."
        case Fault.UNAVAILABLE:
            return f"{access.api_root} is not answering{detail}. Check the URL and the server."
    return f"{provider} rejected the request{detail}. Check the profile {access.profile}."
