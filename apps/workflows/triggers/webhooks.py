"""Taking a webhook in: who sent it, whether it has come before, and whether there is room."""

import json
from collections.abc import Mapping
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from django.utils import timezone

from apps.audit import secret_use
from apps.core import signatures
from apps.core.actors import System
from apps.core.errors import Invalid, Problem
from apps.core.signatures import BadSignature
from apps.core.tenancy import across_orgs, tenant
from apps.core.text import digest
from apps.core.unit import unit
from apps.workflows.language.values import keepable
from apps.workflows.models import DeployedTrigger, Firing
from apps.workflows.triggers.firings import fire, firing_under, lock_trigger

MAX_BODY_BYTES = 256 * 2**10
MAX_PER_MINUTE = 60
MAX_PENDING = 1000


class TooLarge(Problem):
    status = 413


class TooMany(Problem):
    status = 429


class NotLetIn(Problem):
    """One answer for every cause, so that it does not show which addresses exist."""

    status = 401

    def __init__(self) -> None:
        super().__init__(
            "bad_signature",
            "There is no such webhook, or the request is not signed with its secret, or its "
            "timestamp is over 5 minutes off. Check the address, the secret and the clock.",
        )


def receive(trigger_id: UUID, headers: Mapping[str, str], body: bytes) -> Firing:
    if len(body) > MAX_BODY_BYTES:
        raise TooLarge("too_large", f"A payload holds at most {MAX_BODY_BYTES // 2**10} KiB.")
    with across_orgs("look up a webhook's address"):
        trigger = DeployedTrigger.objects.filter(id=trigger_id, kind="webhook").first()
    try:
        # An unknown address is checked as well, against a secret that nobody has.
        secret = trigger.reveal() if trigger else signatures.new_standard_secret()
        key = _verified_key(secret, headers, body)
    except BadSignature:
        raise NotLetIn from None
    assert trigger is not None
    sender, name = System(f"trigger:{trigger.id}"), f"trigger:{trigger.name}"
    secret_use.note_hourly(sender, name, purpose="webhook", org_id=trigger.org_id)
    fields: dict[str, Any] = {"payload": _payload_in(body)}
    if headers.get("X-GitHub-Event") == "ping":
        fields |= {"outcome": Firing.Outcome.SKIPPED, "reason": "GitHub's ping.", "due_at": None}
    with tenant(trigger.org_id), unit():
        lock_trigger(trigger)
        if repeated := firing_under(trigger, key):
            return repeated
        _require_room(trigger)
        return fire(trigger, key, **fields)


def _verified_key(secret: str, headers: Mapping[str, str], body: bytes) -> str:
    """What tells this delivery from others. Of a signed one, only what the signature covers."""
    if "webhook-signature" in headers:
        signatures.require_standard(secret, headers, body)
        if not (delivery := headers.get("webhook-id")):
            raise Invalid("no_id", "The request has no webhook-id. Give each event its own.")
        return f"delivery {delivery}"
    if presented := headers.get("X-Hub-Signature-256"):
        signatures.require_hmac(presented, secret, body, prefix="sha256=")
        return f"body {digest(body)}"
    scheme, _, token = headers.get("Authorization", "").partition(" ")
    signatures.require_equal(token.strip() if scheme.lower() == "bearer" else "", secret)
    return f"delivery {headers.get('webhook-id') or headers.get('Idempotency-Key') or uuid4()}"


def _payload_in(body: bytes) -> dict[str, Any]:
    try:
        payload = json.loads(body or b"{}")
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise Invalid("bad_payload", "The body is no JSON object. Send one, as application/json.")
    return keepable(payload, "The payload")


def _require_room(trigger: DeployedTrigger) -> None:
    """Only what was let in counts, so a stranger cannot use the sender's allowance up."""
    recent = trigger.firings.filter(created_at__gt=timezone.now() - timedelta(minutes=1))
    if recent.count() >= MAX_PER_MINUTE:
        message = f"A webhook takes {MAX_PER_MINUTE} deliveries a minute."
    elif trigger.firings.filter(due_at__isnull=False).count() >= MAX_PENDING:
        message = f"{MAX_PENDING:,} deliveries are waiting to start their runs."
    else:
        return
    raise TooMany("rate_limited", f"{message} Send this one again later.")
