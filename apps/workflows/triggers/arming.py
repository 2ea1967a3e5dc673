"""Keeping a deployment's triggers as its revision has them."""

from datetime import datetime

from django.utils import timezone

from apps.core.signatures import new_standard_secret
from apps.core.unit import unit
from apps.workflows.language.grammar import Cron, SignalTrigger
from apps.workflows.language.graph import Start
from apps.workflows.models import DeployedTrigger, Deployment
from apps.workflows.triggers import clock
from apps.workflows.triggers.firings import fire_if_due


@unit()
def arm(deployment: Deployment) -> None:
    """Call this in the unit that deploys or withdraws, so that nothing falls between the two."""
    now = timezone.now()  # First, so that a new schedule begins no later than the old one ends.
    starts = deployment.revision.graph.triggers if deployment.is_active else {}
    known = {each.name: each for each in deployment.triggers.all()}
    for trigger in known.values():
        fire_if_due(trigger)  # Under the schedule that it had. This also takes its lock.
    gone = deployment.triggers.exclude(name__in=list(starts))
    gone.update(armed_at=None, next_due_at=None)
    for name, start in starts.items():
        _follow(known.get(name) or DeployedTrigger(deployment=deployment, name=name), start, now)


def _follow(trigger: DeployedTrigger, start: Start, now: datetime) -> None:
    config = start.config
    wanted = (
        start.kind,
        config.signal_event_type if isinstance(config, SignalTrigger) else "",
        *((config.schedule, config.timezone) if isinstance(config, Cron) else ("", "")),
    )
    held = (trigger.kind, trigger.signal_type, trigger.schedule, trigger.time_zone)
    if trigger.armed_at and wanted == held:
        return
    trigger.kind, trigger.signal_type, trigger.schedule, trigger.time_zone = wanted
    trigger.armed_at, trigger.next_due_at = now, None
    if trigger.schedule:
        trigger.next_due_at = clock.next_due(trigger.schedule, trigger.time_zone, after=now)
    if trigger.kind == "webhook" and not trigger.ciphertext:
        trigger.seal(new_standard_secret())
    trigger.save()
