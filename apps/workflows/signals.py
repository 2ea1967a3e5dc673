"""Signals: news from a person, a program or a run, for gates and triggers to hear."""

from typing import Any
from uuid import UUID, uuid4

from apps.audit import services as audit
from apps.core import events
from apps.core.actors import SYSTEM, Actor
from apps.core.errors import Invalid, Refusal
from apps.core.locks import lock, lock_until_commit
from apps.core.text import digest
from apps.core.unit import unit_of_work
from apps.core.validation import shaped
from apps.orgs.access import Person
from apps.projects.access import require_role
from apps.projects.models import Environment, Role
from apps.workflows import engine
from apps.workflows.events import SignalSent
from apps.workflows.language.grammar import SignalType
from apps.workflows.language.values import as_text, keepable
from apps.workflows.models import Run, Signal, Step
from apps.workflows.position import run_lock

RUN_ENDED, SESSION_ENDED = "run.ended", "session.ended"


def require_unreserved(name: str) -> None:
    if name in (RUN_ENDED, SESSION_ENDED):
        raise Invalid("reserved_signal", f"Only Rensei sends {name}. Choose another name.")


@unit_of_work
def send_signal(
    *, actor: Person, to: Environment | Run, name: str, data: dict[str, Any], key: str = ""
) -> Signal:
    """To one run, or to all of an environment's runs and triggers. A `key` is sent only once."""
    require_role(actor, to.project_id, Role.MEMBER, "send a signal")
    if isinstance(to, Run) and to.ended_at:
        raise Refusal("run_ended", f"The run has already {to.status}, and hears no signal.")
    require_unreserved(name)
    return emit(to, name, data, key=key or str(uuid4()), actor=actor)


@unit_of_work
def emit(
    to: Environment | Run,
    name: str,
    data: dict[str, Any],
    *,
    key: str,
    actor: Actor = SYSTEM,
    from_run: Run | None = None,
) -> Signal:
    run = to if isinstance(to, Run) else None
    environment_id = run.environment_id if run else to.id
    shape: Any = SignalType
    identity = digest(f"{to.id} {name} {key}")
    lock_until_commit(f"signal:{identity}")
    signal, is_new = Signal.objects.get_or_create(
        environment_id=environment_id,
        key=identity,
        defaults={
            "type": shaped(name, shape),
            "data": keepable(data, "A signal's data"),
            "run": run,
            "from_run": from_run,
        },
    )
    if is_new:
        said = digest(as_text(signal.data))
        audit.append(actor, "signal.sent", signal=signal.id, type=name, data=said)
        events.publish(SignalSent(signal.id))
    return signal


@events.on(SignalSent)
def _wake_gates(event: SignalSent) -> None:
    signal = Signal.objects.get(id=event.signal_id)
    gates = Step.objects.filter(
        kind="signal", ended_at=None, run__environment=signal.environment_id
    )
    if signal.run_id:
        gates = gates.filter(run=signal.run_id)
    waiting: set[UUID] = set(gates.values_list("run_id", flat=True))
    for run_id in waiting:
        with lock(run_lock(run_id)):  # Or a gate that has just looked could go to sleep after this.
            gates.filter(run=run_id).update(sleeps_until=None)
        engine.advance(run_id)
