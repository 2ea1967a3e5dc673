"""The nodes that steer a run and do no work: the trigger, loops and gates."""

from itertools import pairwise

from apps.audit import services as audit
from apps.core.actors import SYSTEM
from apps.core.unit import unit
from apps.workflows import merge_queue
from apps.workflows.language.grammar import LoopConfig, Shape
from apps.workflows.models import Gate, Status
from apps.workflows.visit import Result, Visit, handles

_REASONS_NAMED = 3


@handles("trigger")
def start(visit: Visit, config: Shape) -> Result:
    return Result("started")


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
    changed = run.approved_sha not in ("", run.tip)
    reason = f"The change is no longer the one signed off at {run.approved_sha[:8]}."
    gate = _decided_gate(visit, Status.WAITING, reason if changed else "")
    if gate is None:
        return None
    rejected = gate.decision == Gate.Decision.REJECTED
    return Result(
        gate.decision,
        f"{gate.decided_by} requested changes." if rejected else "",
        detail=gate.note,
        output={"head_sha": gate.head_sha},
    )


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
        merge_queue.leave(run)
        run.status, run.reason = status, reason
        run.save()
        audit.append(
            SYSTEM, "gate.opened", run=run.id, gate=gate.id, kind=visit.node.kind, head_sha=run.tip
        )
    return None
