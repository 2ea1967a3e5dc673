"""The gates that wait for the clock, or for a signal."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from apps.core.errors import Invalid
from apps.workflows.language.controls import AwaitSignal, Timer
from apps.workflows.language.signatures import TIMEOUT
from apps.workflows.models import Signal
from apps.workflows.visit import Asleep, Result, Visit, handles


@handles("timer")
def wait_for_time(visit: Visit, config: Timer) -> Result:
    deadline, rings = visit.deadline(config), config.until
    if config.duration_seconds is not None:
        rings = visit.step.created_at + timedelta(seconds=config.duration_seconds)
    elif rings is None and TIMEOUT not in visit.node.written:
        rings = deadline  # The public grammar gives a timer's length as its timeout.
    due = min(each for each in (rings, deadline) if each)
    if timezone.now() < due:
        raise Asleep(f"Waiting until {due:%Y-%m-%d %H:%M:%S %Z}.", until=due)
    return Result("elapsed") if due == rings else visit.timed_out("its time")


@handles("signal")
def wait_for_signal(visit: Visit, config: AwaitSignal) -> Result:
    """Any signal since the run began counts, unless an earlier gate on this way has had it."""
    run, deadline, now = visit.run, visit.deadline(config), timezone.now()
    for key in (key for key, value in config.match.items() if value in ("", None)):
        message = f"`match.{key}` is empty, so no signal could be told from another."
        raise Invalid("empty_match", f"{message} See to the step that gives it, then retry.")
    had = [step.output.get("signal") for step in visit.history if step.kind == "signal"]
    signals = Signal.objects.filter(
        Q(run=None) | Q(run=run),
        environment=run.environment_id,
        type=config.signal_event_type,
        data__contains=config.match,
        created_at__range=(run.created_at, deadline or now),
    )
    if signal := signals.exclude(id__in=filter(None, had)).order_by("created_at").first():
        visit.record("signal.received", signal=signal.id, step=visit.step.id)
        return Result("received", output={"signal": str(signal.id), "data": signal.data})
    awaited = f"the signal {config.signal_event_type}"
    if deadline and now >= deadline:
        return visit.timed_out(awaited)
    raise Asleep(f"Waiting for {awaited}.", until=deadline)
