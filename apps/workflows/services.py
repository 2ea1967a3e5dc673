"""What a person can do to a run that has started."""

from decimal import Decimal
from uuid import UUID

from django.utils import timezone

from apps.audit import services as audit
from apps.core.errors import Invalid, Refusal
from apps.core.locks import lock_until_commit
from apps.core.text import digest, one_line
from apps.core.unit import unit_of_work
from apps.orgs.access import Person
from apps.profiles.services import set_budget_limit
from apps.profiles.spend import Limit
from apps.projects.access import has_role, require_role
from apps.projects.models import Role
from apps.workflows import ending, gates, governor
from apps.workflows.models import Gate, Run, Status, Vote
from apps.workflows.position import run_lock
from apps.workflows.rewinding import rewind
from apps.workflows.selectors import run_for

_SHORTEST_COMMIT = 7
_KINDS = {Status.WAITING: ("signoff", "approval"), Status.ESCALATED: ("escalation",)}


@unit_of_work
def approve_run(
    *, actor: Person, run_id: UUID, commit: str = "", step: str = "", note: str = ""
) -> Run:
    """Approve at the open gate, or at `step`'s. If `commit` is given, it must be for that."""
    run = held(actor, run_id, "sign off")
    gate = _open_gate(run, Status.WAITING, actor, step)
    if commit and not (
        len(commit) >= _SHORTEST_COMMIT and gate.head_sha.startswith(commit.lower())
    ):
        raise Refusal(
            "stale_signoff",
            f"The sign-off is for {gate.head_sha[:12]}, not {one_line(commit, 40)}. "
            "Review that commit, then approve it.",
        )
    _, is_new = Vote.objects.get_or_create(
        gate=gate, member=actor.membership, defaults={"note": gates.fit_note(note)}
    )
    if not is_new:
        raise Refusal("already_approved", f"You have approved. It takes {gate.quorum} people.")
    if gate.quorum > 1:
        audit.append(actor, "gate.voted", run=run.id, gate=gate.id, head_sha=gate.head_sha)
    notes = list(gate.votes.values_list("note", flat=True))
    if len(notes) < gate.quorum:
        gates.settle(run)
        return run
    if gate.step.kind == "signoff":
        run.approved_sha = gate.head_sha
    said = "\n\n".join(filter(None, notes))[: gates.MAX_NOTE_CHARACTERS]
    return _decide(run, gate, Gate.Decision.APPROVED, actor, said)


@unit_of_work
def reject_run(*, actor: Person, run_id: UUID, reason: str, step: str = "") -> Run:
    """Send the work back. The next agent is given the reason."""
    run = held(actor, run_id, "request changes")
    if not reason.strip():
        raise Invalid("no_reason", "Say what must change. The implementer works from it.")
    merge = run.steps.filter(ended_at=None, kind="pr.merge").first() if run.awaits_forge else None
    if merge and step in ("", merge.node, str(merge.id), str(merge.number)):
        require_role(actor, run.project_id, gates.role_that_signed(run), "withdraw its sign-off")
        gate = Gate(step=merge, head_sha=run.head_sha)  # Its sign-off has closed.
    else:
        gate = _open_gate(run, Status.WAITING, actor, step)
    if gate.step.kind != "approval":
        run.approved_sha = ""
    return _decide(run, gate, Gate.Decision.REJECTED, actor, reason)


@unit_of_work
def retry_run(
    *,
    actor: Person,
    run_id: UUID,
    guidance: str = "",
    budget_usd: Decimal | None = None,
    budget_tokens: int | None = None,
    test_command: str | None = None,
    setup_command: str | None = None,
    step: str = "",
    from_node: str = "",
) -> Run:
    """Go on from the step that escalated, or from `from_node`, with every loop's count reset."""
    run = held(actor, run_id, "retry a run")
    # Parallel branches often stop for one cause, so one answer goes to all that have escalated.
    asking = [] if from_node else _open_gates(run, Status.ESCALATED, step)
    if limit := Limit(budget_usd, budget_tokens):
        set_budget_limit(run.budget, limit, actor=actor)
    for name, command in {"test_command": test_command, "setup_command": setup_command}.items():
        if command is not None:
            _correct(run, name, command, actor)
    if from_node:
        rewind(run, to=from_node, actor=actor, guidance=gates.fit_note(guidance))
    for gate in asking:
        gates.close_gate(run, gate, Gate.Decision.RETRIED, by=actor, note=guidance)
    return gates.send_on(run)


def _correct(run: Run, name: str, command: str, actor: Person) -> None:
    """What a run is tested with is the environment's to say, so it takes the same role."""
    require_role(actor, run.project_id, Role.ADMIN, "change what a run is tested with")
    setattr(run, name, command)
    audit.append(actor, "run.corrected", run=run.id, field=name, command=digest(command))


@unit_of_work
def cancel_run(*, actor: Person, run_id: UUID) -> Run:
    """End a run and stop its sessions. A branch that was pushed stays where it is."""
    run = held(actor, run_id, "cancel a run")
    if run.status != Status.CANCELLED:
        _require_live(run, "cancel")
        ending.cancel(run, f"Cancelled by {actor.user.username}.", by=actor)
    return run


@unit_of_work
def pause_run(*, actor: Person, run_id: UUID) -> Run:
    """Take no further step. Sessions that are at work finish, and their results are kept."""
    run = held(actor, run_id, "pause a run")
    if run.status != Status.PAUSED:
        _require_live(run, "pause")
        run.status, run.reason = Status.PAUSED, f"Paused by {actor.user.username}."
        run.awaits_forge = run.awaits_approvers = False
        governor.step_aside(run)
        gates.settle(run)
        audit.append(actor, "run.paused", run=run.id)
    return run


@unit_of_work
def resume_run(*, actor: Person, run_id: UUID) -> Run:
    run = held(actor, run_id, "resume a run")
    if run.status != Status.PAUSED:
        raise Refusal("not_paused", f"The run's status is {run.status}. Only a paused one resumes.")
    run.status = Status.RUNNING
    audit.append(actor, "run.resumed", run=run.id)
    return gates.send_on(run)


def held(actor: Person, run_id: UUID, to: str) -> Run:
    """The run, once the engine has let go of it."""
    require_role(actor, run_for(actor, run_id).project_id, Role.MEMBER, to)
    lock_until_commit(run_lock(run_id))
    return run_for(actor, run_id)


def _require_live(run: Run, to: str) -> None:
    if run.ended_at:
        raise Refusal("run_ended", f"The run has already {run.status}. There is nothing to {to}.")


def _open_gates(run: Run, status: Status, step: str) -> list[Gate]:
    """`step` is a node's id or, where one node is open several times, a step's."""
    found = [] if run.status == Status.PAUSED else gates.open_gates(run)
    asking = [gate for gate in found if gate.step.kind in _KINDS[status]]
    if named := [
        g for g in asking if step in ("", g.step.node, str(g.step_id), str(g.step.number))
    ]:
        return named
    if asking:
        raise Refusal("no_such_gate", f"That step asks nothing now. Use: {_names(asking)}.")
    if run.awaits_forge:
        raise Refusal("awaits_forge", f"It is signed off. {run.reason} Ask them to review it.")
    advice = {
        Status.RUNNING: "Wait until it needs a person.",
        Status.WAITING: "Approve it, request changes, or cancel it.",
        Status.ESCALATED: "Retry it or cancel it.",
        Status.PAUSED: "Resume it first.",
        Status.SUCCEEDED: "Start a new run.",
    }.get(Status(run.status), "Retry it from a step, or start a new run.")
    raise Refusal(f"not_{status}", f"The run's status is {run.status}, not {status}. {advice}")


def _open_gate(run: Run, status: Status, actor: Person, step: str) -> Gate:
    asking = _open_gates(run, status, step)
    theirs = [gate for gate in asking if has_role(actor, run.project_id, Role(gate.role))]
    if len(theirs) > 1:
        raise Refusal("several_gates", f"Several steps ask. Name one of: {_names(theirs)}.")
    gate = (theirs or asking)[0]
    require_role(actor, run.project_id, Role(gate.role), f"answer {gate.step.node}")
    if gate.expires_at and gate.expires_at <= timezone.now():
        raise Refusal("gate_expired", f"{gate.step.node} has timed out. See where the run goes.")
    return gate


def _names(asking: list[Gate]) -> str:
    return ", ".join(f"{gate.step.node} (number {gate.step.number})" for gate in asking)


def _decide(run: Run, gate: Gate, decision: Gate.Decision, actor: Person, note: str = "") -> Run:
    gates.close_gate(run, gate, decision, by=actor, note=note)
    return gates.send_on(run)
