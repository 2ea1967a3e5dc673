"""Recording that a trigger has fired. The record commits first, and a worker starts its run."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.utils import timezone

from apps.core import events
from apps.core.locks import lock_until_commit
from apps.core.text import digest
from apps.core.unit import unit
from apps.workflows.events import SignalSent
from apps.workflows.models import DeployedTrigger, Firing, Signal, Step
from apps.workflows.triggers import clock


@dataclass(frozen=True)
class TriggerFired(events.Event):
    trigger_id: UUID


def lock_trigger(trigger: DeployedTrigger) -> None:
    """Whoever writes to a trigger holds this, and has read the row since taking it."""
    lock_until_commit(f"trigger:{trigger.id}")
    trigger.refresh_from_db()


def firing_under(trigger: DeployedTrigger, key: str) -> Firing | None:
    return trigger.firings.filter(key=digest(key)).first()


@unit()
def fire(trigger: DeployedTrigger, key: str, **fields: Any) -> Firing:
    """Record a firing, unless the trigger has one under this key."""
    defaults = {"kind": trigger.kind, **fields}
    firing, is_new = trigger.firings.get_or_create(key=digest(key), defaults=defaults)
    if is_new:
        events.publish(TriggerFired(trigger.id))
    return firing


@unit()
def fire_if_due(trigger: DeployedTrigger) -> None:
    """Of several due times that have passed, only the latest fires."""
    lock_trigger(trigger)
    now, schedule = timezone.now(), (trigger.schedule, trigger.time_zone)
    if trigger.next_due_at is None or now < trigger.next_due_at:
        return
    due = clock.last_due(*schedule, since=trigger.next_due_at, until=now).isoformat()
    fire(trigger, f"cron {due}", payload={"scheduled_at": due})
    trigger.next_due_at = clock.next_due(*schedule, after=now)
    trigger.save(update_fields=["next_due_at"])


@events.on(SignalSent)
def _fire_on_signal(event: SignalSent) -> None:
    signal = Signal.objects.get(id=event.signal_id)
    if signal.run_id:
        return
    listening = DeployedTrigger.objects.filter(
        deployment__environment=signal.environment_id,
        signal_type=signal.type,
        armed_at__lte=signal.created_at,
    )
    for trigger in listening:
        fire(trigger, f"signal {signal.id}", signal=signal, payload=signal.data, **_descent(signal))


def _descent(signal: Signal) -> dict[str, Any]:
    """A sub-ticket's run stands where its parent's does."""
    if (sender := signal.from_run_id) is None:
        return {}
    split = Step.objects.filter(kind="ticket.start", run__ticket__children__runs=sender)
    sender = split.filter(output__run=str(sender)).values_list("run", flat=True).first() or sender
    before = Firing.objects.filter(run=sender).values_list("origin", "depth").first()
    origin, depth = before or (None, 0)
    return {"origin_id": origin or sender, "depth": depth + 1}
