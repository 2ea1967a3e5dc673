"""What a webhook's payload means. This needs no server, so `rensei webhook explain` uses it too."""

import json
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal

from apps.core.errors import Invalid

SERVICE_NAMES = ("asana", "github", "gitlab", "jira", "linear", "slack", "vercel")
MAX_PAYLOAD_BYTES = 2 * 2**20

Payload = dict[str, Any]


@dataclass(frozen=True)
class Subject:
    """Something to look at again. The payload is only a hint: the service's API has the facts."""

    kind: Literal["issue", "pull", "commit"]
    id: str
    """An issue's id as its adapter takes it, a pull request's number, or a commit."""
    place: str = ""
    """The key of its team or repository, where the payload has it."""
    may_start: bool = False
    """Whether an issue that we have never seen is worth reading."""


@dataclass(frozen=True)
class Reading:
    trigger: str
    """Such as `ticket.assigned`. Empty if the payload fires none."""
    reason: str
    """One sentence for a person: what happened, or why it is of no interest."""
    subjects: tuple[Subject, ...] = ()


def parse(body: bytes | str) -> Payload:
    try:
        payload = json.loads(body)
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise Invalid("bad_payload", "The payload is not a JSON object. Send application/json.")
    return payload


def read(service: str, event: str, payload: Payload) -> Reading:
    """Ask the service's `hooks.read`. With no event name, it goes by the payload's shape."""
    hooks = import_module(f"apps.integrations.{service}.hooks")
    try:
        return hooks.read(event, payload)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        return Reading("", f"The payload does not have the shape of its event ({error!r}).")
