"""Typed news that travels upward through the outbox. Delivery is at least once."""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from celery import current_app
from django.db import transaction
from django.utils import timezone
from kombu.exceptions import OperationalError
from redis import RedisError

from apps.core.errors import Unavailable
from apps.core.models import OutboxEvent
from apps.core.queries import one_or_none
from apps.core.tenancy import across_orgs, current_database
from apps.core.validation import adapter_for

REDELIVER_AFTER = timedelta(seconds=10)
LONGEST_BACKOFF = timedelta(hours=1)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Event:
    """Subclass with ids as fields. The class name is stored, so it must not change."""


_subscribers: dict[str, list[tuple[type[Event], Callable[[Any], None]]]] = defaultdict(list)


def on(*kinds: type[Event]) -> Callable[[Callable[[Any], None]], Callable[[Any], None]]:
    """Subscribe a handler. It runs in a worker, inside the event's org, and may run twice."""

    def subscribe(handler: Callable[[Any], None]) -> Callable[[Any], None]:
        for kind in kinds:
            _subscribers[kind.__name__].append((kind, handler))
        return handler

    return subscribe


def publish(event: Event) -> None:
    row = OutboxEvent.objects.create(
        type=type(event).__name__,
        payload=adapter_for(type(event)).dump_python(event, mode="json"),
        due_at=timezone.now() + REDELIVER_AFTER,
    )
    transaction.on_commit(partial(_send, row.org_id, row.id), using=current_database())


def _send(org_id: UUID, event_id: UUID) -> None:
    try:
        current_app.send_task("core.deliver_event", [str(org_id), str(event_id)], retry=False)
    except (OperationalError, RedisError) as error:
        logger.warning("Event %s waits for the reconciler: %s", event_id, error)


def deliver(event_id: UUID) -> None:
    row = one_or_none(OutboxEvent.objects.filter(id=event_id))
    if row is None:
        return
    errors = []
    for kind, handler in _subscribers[row.type]:
        try:
            handler(adapter_for(kind).validate_python(row.payload))
        except Exception as error:  # One handler's trouble must not keep the news from the next.
            errors.append(error)
    if not errors:
        row.delete()
        return
    backoff = min(REDELIVER_AFTER * 2 ** min(row.failures, 10), LONGEST_BACKOFF)
    OutboxEvent.objects.filter(id=row.id).update(
        failures=row.failures + 1, due_at=timezone.now() + backoff
    )
    if fault := next((each for each in errors if not isinstance(each, Unavailable)), None):
        raise fault


def redeliver_overdue() -> None:
    """Send again whatever a lost task or a flushed Redis left in the outbox."""
    now = timezone.now()
    with across_orgs("reconcile the outbox"):
        overdue = list(OutboxEvent.objects.filter(due_at__lte=now).order_by("due_at")[:500])
        OutboxEvent.objects.filter(id__in=[row.id for row in overdue]).update(
            due_at=now + REDELIVER_AFTER
        )
    for row in overdue:
        _send(row.org_id, row.id)
