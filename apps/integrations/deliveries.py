"""The delivery log. An event is stored before it is answered, and handled after."""

import json
import logging
from contextlib import suppress
from datetime import timedelta
from functools import partial
from uuid import UUID, uuid4

from celery import current_app
from django.db import transaction
from django.utils import timezone
from kombu.exceptions import OperationalError
from redis import RedisError

from apps.audit import services as audit
from apps.core import events
from apps.core.errors import Invalid, NotFound, Problem, Unavailable
from apps.core.signatures import BadSignature
from apps.core.tenancy import current_database
from apps.core.text import digest, one_line, storable
from apps.core.unit import unit, unit_of_work
from apps.integrations import credentials, issues, pulls, readings
from apps.integrations.contract import Headers, Hook, services
from apps.integrations.events import ConnectionHasWork
from apps.integrations.models import Connection, Delivery
from apps.integrations.readings import Reading, Subject
from apps.integrations.selectors import deliveries_for
from apps.orgs.access import Person
from apps.tickets.models import Priority
from apps.workflows.engine import OUR_DOWNTIME

KEPT_FOR = timedelta(days=30)
MAX_FAULTS = 5
_FIRST_BACKOFF, _LONGEST_BACKOFF = timedelta(seconds=2), timedelta(minutes=5)

logger = logging.getLogger(__name__)


def accept(connection: Connection, headers: Headers, body: bytes) -> None:
    try:
        hook = services[connection.service].receive(connection, headers, body)
    except BadSignature:
        Connection.objects.filter(id=connection.id).update(bad_signature_at=timezone.now())
        raise
    credentials.note_use(connection, purpose="webhook")
    store(connection, hook)


@unit_of_work
def store(connection: Connection, hook: Hook, *, priority: Priority = Priority.NONE) -> None:
    """Keep an event, unless it has come before."""
    try:
        body = json.dumps(hook.payload)
    except RecursionError:
        raise Invalid("bad_payload", "The payload is nested too deeply.") from None
    fields = {"event": one_line(hook.event, 100), "body": body, "priority": priority}
    delivery, is_new = connection.deliveries.get_or_create(
        key=digest(hook.key), defaults={**fields, "due_at": timezone.now()}
    )
    if not is_new:
        return
    if hook.event != Delivery.POLL and services[connection.service].is_urgent(delivery):
        delivery.awaits_acknowledgement = True
        delivery.save(update_fields=["awaits_acknowledgement"])
        transaction.on_commit(partial(hurry, delivery.org_id, delivery.id), current_database())
    events.publish(ConnectionHasWork(connection.id))


def note(connection: Connection, event: str, outcome: str) -> None:
    """Put in the log something that no event brought about."""
    connection.deliveries.create(key=uuid4().hex, event=event, body="{}", outcome=storable(outcome))


def hurry(org_id: UUID, delivery_id: UUID) -> None:
    with suppress(OperationalError, RedisError):  # The reconciler sends it again.
        current_app.send_task(
            "integrations.acknowledge", [str(org_id), str(delivery_id)], retry=False, expires=60
        )


def acknowledge(delivery_id: UUID) -> None:
    waiting = Delivery.objects.filter(id=delivery_id, awaits_acknowledgement=True)
    if (delivery := waiting.select_related("connection").first()) is None:
        return
    try:
        services[delivery.connection.service].acknowledge(delivery)
    except Unavailable:
        return
    except Problem as problem:
        logger.warning("Delivery %s cannot be acknowledged: %s", delivery.id, problem)
    waiting.update(awaits_acknowledgement=False)


@unit_of_work
def replay(*, actor: Person, delivery_id: UUID) -> Delivery:
    """Handle an event again. What it has done is not repeated; what was refused is weighed anew."""
    if (delivery := deliveries_for(actor).filter(id=delivery_id).first()) is None:
        raise NotFound("delivery")
    delivery.due_at, delivery.failures, delivery.replays = timezone.now(), 0, delivery.replays + 1
    delivery.save(update_fields=["due_at", "failures", "replays"])
    audit.append(actor, "delivery.replayed", id=delivery.id)
    events.publish(ConnectionHasWork(delivery.connection_id))
    return delivery


def handle_next(connection: Connection) -> bool:
    """Returns whether there was one."""
    due = connection.deliveries.filter(due_at__lte=timezone.now())
    if (delivery := due.order_by("priority", "created_at").first()) is None:
        return False
    try:
        acknowledge(delivery.id)  # So that it cannot come after our answer.
        _settle(delivery, _handle(delivery))
    except OUR_DOWNTIME:
        raise
    except Unavailable as problem:
        _put_off(delivery, problem.message)
        raise
    except Problem as problem:
        _settle(delivery, problem.message)
    except Exception as error:
        logger.exception("Delivery %s raised", delivery.id)
        finish = _put_off if delivery.failures + 1 < MAX_FAULTS else _settle
        finish(delivery, f"Handling it raised {error!r}. See logs/worker.log, then replay it.")
    return True


def _reading_of(delivery: Delivery) -> Reading:
    if delivery.event == Delivery.POLL and "issue" in delivery.payload:
        found = Subject("issue", delivery.payload["issue"], may_start=True)
        return Reading("ticket.updated", "Polling found a change.", (found,))
    return readings.read(delivery.connection.service, delivery.event, delivery.payload)


def _handle(delivery: Delivery) -> str:
    reading = _reading_of(delivery)
    if not reading.subjects:
        return services[delivery.connection.service].handle(delivery) or reading.reason
    outcomes = [
        (issues.look_at if subject.kind == "issue" else pulls.look_at)(subject, delivery)
        for subject in dict.fromkeys(reading.subjects)
    ]
    return " ".join([reading.reason, *dict.fromkeys(outcomes)])


def _settle(delivery: Delivery, outcome: str) -> None:
    with unit():
        # A replay that was asked for meanwhile is still due.
        Delivery.objects.filter(id=delivery.id, replays=delivery.replays).update(
            due_at=None, outcome=storable(outcome), run=delivery.run, awaits_acknowledgement=False
        )


def _put_off(delivery: Delivery, why: str) -> None:
    backoff = min(_FIRST_BACKOFF * 2 ** min(delivery.failures, 10), _LONGEST_BACKOFF)
    Delivery.objects.filter(id=delivery.id).update(
        due_at=timezone.now() + backoff, failures=delivery.failures + 1, outcome=storable(why)
    )


def forget_old(connection: Connection) -> None:
    connection.deliveries.filter(due_at=None, created_at__lt=timezone.now() - KEPT_FOR).delete()
