"""Putting the use of a secret on the chain: its name, who used it and what for. Never its value."""

import time
from functools import partial
from uuid import UUID

from django.db import transaction

from apps.audit import services as audit
from apps.core.actors import Actor
from apps.core.tenancy import current_database, tenant
from apps.core.unit import unit

_HOUR = 3600
_noted_in_hour: dict[tuple[UUID, str, str, str], int] = {}


def note(user: Actor, secret: str, *, purpose: str) -> None:
    """Call it before the secret leaves."""
    with unit():
        audit.append(user, "secret.used", secret=secret, purpose=purpose)


def note_hourly(user: Actor, secret: str, *, purpose: str, org_id: UUID) -> None:
    """For a secret in constant use: each process notes its first use in each hour of the clock."""
    use, hour = (org_id, user.label, secret, purpose), int(time.time()) // _HOUR
    if _noted_in_hour.get(use) == hour:
        return
    with tenant(org_id), unit():
        note(user, secret, purpose=purpose)
        transaction.on_commit(partial(_noted_in_hour.update, {use: hour}), current_database())
