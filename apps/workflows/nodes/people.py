"""The gates that ask people: sign-off, approval and escalation."""

from typing import Any

from django.utils import timezone

from apps.audit import services as audit
from apps.core.actors import SYSTEM
from apps.core.text import one_line
from apps.core.unit import unit
from apps.repos.contract import Standing, forges
from apps.sessions.services import redact
from apps.tickets.models import Comment
from apps.workflows import gates, governor
from apps.workflows.drift import IN_A_QUESTION, drift_in_words
from apps.workflows.language.controls import Approval, Signoff
from apps.workflows.language.shapes import Shape
from apps.workflows.models import Gate, Run
from apps.workflows.pushes import take_in_push
from apps.workflows.testgate.flags import flags_of
from apps.workflows.testgate.wording import flags_in_words, flakes_in_words
from apps.workflows.visit import Asleep, Result, Visit, handles


@handles("signoff")
def ask_for_signoff(visit: Visit, config: Signoff) -> Result:
    run = visit.run
    gate = _gate_of(visit) or _ask(visit, notes_for_the_signer(run), **_terms(visit, config))
    _await_decision(visit, gate)
    if gate.decision == Gate.Decision.SUPERSEDED:
        assert run.pull_request is not None
        return take_in_push(visit, run.pull_request) or Result("changed", f"{run.branch} moved.")
    return _result_of(visit, gate, awaited="a sign-off", refusal="requested changes")


@handles("approval")
def ask_for_approval(visit: Visit, config: Approval) -> Result:
    question = one_line(redact(config.prompt), 2000) or f"{visit.node.name} needs approval."
    gate = _gate_of(visit) or _ask(visit, question, **_terms(visit, config))
    _await_decision(visit, gate)
    return _result_of(visit, gate, awaited="approval", refusal=f"rejected {visit.node.name}")


@handles("escalation")
def ask_for_guidance(visit: Visit, config: Shape) -> Result:
    reason = next((step.reason for step in reversed(visit.history) if step.reason), "")
    gate = _gate_of(visit) or _ask(visit, reason)
    _await_decision(visit, gate)
    if gate.decided_by_id:
        visit.run.counted_from = visit.position.last_number + 1
    return Result(gate.decision, detail=gate.note, output={"resumed": not gate.decided_by_id})


def notes_for_the_signer(run: Run) -> str:
    notes = []
    if run.approved_sha not in ("", run.tip):
        notes.append(f"The change is no longer the one signed off at {run.approved_sha[:8]}.")
    if last := run.steps.filter(kind="agent.invoke").last():
        said = Comment.objects.filter(ticket_id=run.ticket_id, created_at__gt=last.created_at)
        if said.exclude(author=None).exists():
            notes.append("The ticket has comments that came after the last agent began.")
    notes += flags_in_words(flags_of(run))
    notes += flakes_in_words(run.steps.filter(kind="repo.test"), run.tip)
    notes += drift_in_words(run.steps.filter(kind="repo.drift"), run.tip, IN_A_QUESTION)
    if run.pull_request:
        notes.append(wanted_approvals(forges[run.repository.forge].standing(run.pull_request)))
    return " ".join(filter(None, notes))


def wanted_approvals(standing: Standing) -> str:
    names = one_line(", ".join(standing.missing_approvals), 500)
    return names and f"The forge still wants the approval of {names}."


def _terms(visit: Visit, config: Signoff) -> dict[str, Any]:
    return {"role": config.role, "quorum": config.quorum, "expires_at": visit.deadline(config)}


def _gate_of(visit: Visit) -> Gate | None:
    return Gate.objects.filter(step=visit.step).first()


@unit()
def _ask(visit: Visit, question: str, **terms: Any) -> Gate:
    run = visit.run
    gate = Gate.objects.create(step=visit.step, head_sha=run.tip, question=question, **terms)
    governor.step_aside(run)
    gates.settle(run)
    audit.append(
        SYSTEM, "gate.opened", run=run.id, gate=gate.id, kind=visit.node.kind, head_sha=run.tip
    )
    return gate


def _await_decision(visit: Visit, gate: Gate) -> None:
    if gate.decision:
        return
    if not gate.expires_at or timezone.now() < gate.expires_at:
        raise Asleep(until=gate.expires_at)
    with unit():
        gates.close_gate(visit.run, gate, Gate.Decision.TIMEOUT, by=None)
        gates.settle(visit.run)


def _result_of(visit: Visit, gate: Gate, *, awaited: str, refusal: str) -> Result:
    if gate.decision == Gate.Decision.TIMEOUT:
        return visit.timed_out(awaited)
    rejected = gate.decision == Gate.Decision.REJECTED
    return Result(
        gate.decision,
        f"{gate.decided_by} {refusal}." if rejected else "",
        detail=gate.note,
        output={"head_sha": gate.head_sha, "approvers": gate.approvers},
    )
