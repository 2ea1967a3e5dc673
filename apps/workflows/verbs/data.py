"""`data.set` and `signal.send`."""

from apps.workflows import signals
from apps.workflows.language.actions import Send, Values
from apps.workflows.language.values import keepable
from apps.workflows.visit import Result, Visit, handles


@handles("data.set")
def set_values(visit: Visit, config: Values) -> Result:
    return Result("set", output=keepable(config.values, "The output"))


@handles("signal.send")
def send(visit: Visit, config: Send) -> Result:
    run, key = visit.run, str(visit.step.id)
    signals.require_unreserved(config.signal_event_type)
    signals.emit(run.environment, config.signal_event_type, config.data, key=key, from_run=run)
    return Result("sent")
