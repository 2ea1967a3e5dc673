"""The nodes that steer a run and do no work: the trigger, loops and gates."""

from itertools import pairwise

from apps.audit import services as audit
from apps.core import events
from apps.core.actors import SYSTEM
from apps.core.text import one_line
from apps.core.unit import unit, unit_of_work
from apps.repos.contract import Standing, forges
from apps.tickets.models import Comment
from apps.workflows import governor, merge_queue
from apps.workflows.events import RunChanged
from apps.workflows.language.grammar import LoopConfig, Shape
from apps.workflows.models import Gate, Run, Status
from apps.workflows.pushes import take_in_push
from apps.workflows.visit import Result, Visit, handles

_REASONS_NAMED = 3


@handles("trigger")
def start(visit: Visit, config: Shape) -> Result | None:
    return Result("started") if governor.admit(visit.run) else None


@handles("loop")
def count_pass(visit: Visit, config: LoopConfig) -> Result:
    """Count from the last time that a person sent the run on. That pass is the first."""
    gates = (step for step in visit.history if step.kind == "escalation")
    fresh = max((step.number for step in gates if not step.output.get("resumed")), default=0)
    since = [step for step in visit.history if step.number > fresh] + [visit.step]
    causes = [before for before, step in pairwise(since) if step.node == visit.node.id]
    if len(causes) <= config.max_retries:
        return Result("again", output={"retries": len(causes)})
    reasons = list(dict.fromkeys(cause.reason for cause in causes if cause.reason))
    passes = "1 pass" if len(causes) == 1 else f"{len(causes)} passes"
    return Result("exhausted", f"Stopped after {passes}. {' '.join(reasons[-_REASONS_NAMED:])}")


@handles("signoff")
def ask_for_signoff(visit: Visit, config: Shape) -> Result | None:
    run = visit.run
    if (gate := _decided_gate(visit, Status.WAITING, notes_for_the_signer(run))) is None:
        return None
    if gate.decision == Gate.Decision.SUPERSEDED:
        assert run.pull_request is not None
        return take_in_push(visit, run.pull_request) or Result("changed", f"{run.branch} moved.")
    rejected = gate.decision == Gate.Decision.REJECTED
    return Result(
        gate.decision,
        f"{gate.decided_by} requested changes." if rejected else "",
        detail=gate.note,
        output={"head_sha": gate.head_sha},
    )


def notes_for_the_signer(run: Run) -> str:
    notes = []
    if run.approved_sha not in ("", run.tip):
        notes.append(f"The change is no longer the one signed off at {run.approved_sha[:8]}.")
    if last := run.steps.filter(kind="agent.invoke").last():
        said = Comment.objects.filter(ticket_id=run.ticket_id, created_at__gt=last.created_at)
        if said.exclude(author=None).exists():
            notes.append("The ticket has comments that came after the last agent began.")
    if run.pull_request:
        notes.append(wanted_approvals(forges[run.repository.forge].standing(run.pull_request)))
    return " ".join(filter(None, notes))


def wanted_approvals(standing: Standing) -> str:
    names = one_line(", ".join(standing.missing_approvals), 500)
    return names and f"The forge still wants the approval of {names}."


@handles("escalation")
def ask_for_guidance(visit: Visit, config: Shape) -> Result | None:
    reason = next((step.reason for step in reversed(visit.history) if step.reason), "")
    if (gate := _decided_gate(visit, Status.ESCALATED, reason)) is None:
        return None
    return Result(gate.decision, detail=gate.note, output={"resumed": not gate.decided_by_id})


def _decided_gate(visit: Visit, status: Status, reason: str) -> Gate | None:
    """Open the gate on the first visit. Returns it once a person has answered."""
    if gate := Gate.objects.filter(step=visit.step).first():
        return gate if gate.decision else None
    run = visit.run
    with unit():
        gate = Gate.objects.create(step=visit.step, head_sha=run.tip)
        wait_for_people(run, status, reason)
        audit.append(
            SYSTEM, "gate.opened", run=run.id, gate=gate.id, kind=visit.node.kind, head_sha=run.tip
        )
    return None


@unit_of_work
def wait_for_people(run: Run, status: Status, reason: str) -> None:
    merge_queue.leave(run)
    governor.release(run)
    run.status, run.reason = status, reason
    run.save()
    events.publish(RunChanged(run.id))
