"""One push for each gate, to each browser of those who may decide it."""

import json
from dataclasses import dataclass
from itertools import product
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from apps.console.models import Push, PushSubscription
from apps.console.push.endpoints import TIME_TO_LIVE, Gone
from apps.console.push.subscriptions import live_endpoint_of
from apps.core import events
from apps.core.errors import Problem, Unavailable
from apps.core.locks import lock
from apps.core.text import one_line
from apps.core.unit import unit
from apps.orgs.access import Person
from apps.projects.access import has_role
from apps.projects.models import Role
from apps.workflows.events import RunChanged
from apps.workflows.models import Gate, Status

_NOT_NEEDED = "It was no longer needed when its turn came."
_ASKS = {"signoff": "Sign off", "approval": "Approve", "escalation": "Needs an answer"}


@dataclass(frozen=True)
class PushIsDue(events.Event):
    """One for each push, so that the outbox retries each by itself."""

    push_id: UUID


def _open_gates() -> QuerySet[Gate]:
    asking = [Status.WAITING, Status.ESCALATED]
    gates = Gate.objects.filter(decided_at=None, step__ended_at=None, step__run__status__in=asking)
    return gates.select_related("step__run")


def _may_decide(subscription: PushSubscription, gate: Gate) -> bool:
    member = subscription.member
    may = has_role(Person.of(member), gate.step.run.project_id, Role(gate.role))
    return may and not gate.votes.filter(member=member).exists()


@events.on(RunChanged)
def _plan(event: RunChanged) -> None:
    if not (subscriptions := list(PushSubscription.objects.select_related("member__user"))):
        return
    for gate, subscription in product(_open_gates().filter(step__run=event.run_id), subscriptions):
        if _may_decide(subscription, gate):
            with unit():
                push, is_new = Push.objects.get_or_create(gate=gate, subscription=subscription)
                if is_new or push.problem == _NOT_NEEDED:  # As while the run was paused.
                    events.publish(PushIsDue(push.id))


@events.on(PushIsDue)
def _deliver(event: PushIsDue) -> None:
    unsent = Push.objects.filter(id=event.push_id, sent_at=None)
    with lock(f"push:{event.push_id}", wait=False) as held:
        if not held:
            raise Unavailable("Another worker is sending this push.")
        if (push := unsent.select_related("subscription__member__user").first()) is None:
            return
        try:
            _send(push)
        except Gone:
            push.subscription.delete()
        except Problem as problem:
            unsent.update(problem=problem.message)
            if isinstance(problem, Unavailable) and timezone.now() < push.created_at + TIME_TO_LIVE:
                raise
        else:
            unsent.update(sent_at=timezone.now(), problem="")


def _send(push: Push) -> None:
    if (endpoint := live_endpoint_of(push.subscription)) is None:
        raise Gone
    gate = _open_gates().filter(id=push.gate_id).first()
    if not (gate and _may_decide(push.subscription, gate)):
        raise Problem("not_needed", _NOT_NEEDED)
    endpoint.send(_message_about(gate))


def _message_about(gate: Gate) -> bytes:
    """At most 400 characters of text, so within the 4,096 bytes that every service takes."""
    step, run, project = gate.step, gate.step.run, gate.step.run.project.name
    message = {
        "title": f"{_ASKS[step.kind]}: {one_line(run.title)}",
        "body": one_line(f"{project} · {gate.question}" if gate.question else project),
        # A notification replaces any with its path, and a branch's must not replace another's.
        "path": run.get_absolute_url() + (f"?step={step.number}" if step.lane else ""),
    }
    return json.dumps(message, ensure_ascii=False).encode()
