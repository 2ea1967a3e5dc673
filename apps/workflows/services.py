"""What a person can do to a run that has started."""

from decimal import Decimal
from uuid import UUID

from apps.audit import services as audit
from apps.core.errors import Invalid, Refusal
from apps.core.locks import lock_until_commit
from apps.core.text import digest, one_line
from apps.core.unit import unit_of_work
from apps.orgs.access import Person
from apps.profiles.services import set_budget_limit
from apps.profiles.spend import Limit
from apps.projects.access import require_role
from apps.projects.models import Role
from apps.workflows import engine, gates
from apps.workflows.models import Gate, Run, Status
from apps.workflows.selectors import run_for

_SHORTEST_COMMIT = 7


@unit_of_work
def approve_run(*, actor: Person, run_id: UUID, commit: str = "") -> Run:
    """Sign off the commit that the gate recorded. If `commit` is given, it must be that one."""
    run = held(actor, run_id, "sign off")
    gate = _open_gate(run, Status.WAITING)
    if commit and not (
        len(commit) >= _SHORTEST_COMMIT and gate.head_sha.startswith(commit.lower())
    ):
        raise Refusal(
            "stale_signoff",
            f"The sign-off is for {gate.head_sha[:12]}, not {one_line(commit, 40)}. "
            "Review that commit, then approve it.",
        )
    run.approved_sha = gate.head_sha
    return _decide(run, gate, Gate.Decision.APPROVED, actor)


@unit_of_work
def reject_run(*, actor: Person, run_id: UUID, reason: str) -> Run:
    """Send the work back. The next agent is given the reason."""
    run = held(actor, run_id, "request changes")
    if not reason.strip():
        raise Invalid("no_reason", "Say what must change. The implementer works from it.")
    if run.awaits_forge:  # Its sign-off's gate has closed, so the answer goes on the merge's step.
        gate = Gate(step=run.steps.get(ended_at=None), head_sha=run.head_sha)
    else:
        gate = _open_gate(run, Status.WAITING)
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
) -> Run:
    """Go on from the step that escalated, with every loop's count reset."""
    run = held(actor, run_id, "retry a run")
    gate = _open_gate(run, Status.ESCALATED)
    if limit := Limit(budget_usd, budget_tokens):
        set_budget_limit(run.budget, limit, actor=actor)
    for name, command in {"test_command": test_command, "setup_command": setup_command}.items():
        if command is not None:
            _correct(run, name, command, actor)
    return _decide(run, gate, Gate.Decision.RETRIED, actor, guidance)


def _correct(run: Run, name: str, command: str, actor: Person) -> None:
    """What a run is tested with is the environment's to say, so it takes the same role."""
    require_role(actor, run.project_id, Role.ADMIN, "change what a run is tested with")
    setattr(run, name, command)
    audit.append(actor, "run.corrected", run=run.id, field=name, command=digest(command))


@unit_of_work
def cancel_run(*, actor: Person, run_id: UUID) -> Run:
    """End a run and stop its session. A branch that was pushed stays where it is."""
    run = held(actor, run_id, "cancel a run")
    if run.status == Status.CANCELLED:
        return run
    if run.ended_at:
        raise Refusal("run_ended", f"The run has already {run.status}. There is nothing to cancel.")
    engine.cancel(run, f"Cancelled by {actor.user.username}.", by=actor)
    return run


def held(actor: Person, run_id: UUID, to: str) -> Run:
    """The run, once the engine has let go of it."""
    require_role(actor, run_for(actor, run_id).project_id, Role.MEMBER, to)
    lock_until_commit(engine.run_lock(run_id))
    return run_for(actor, run_id)


def _open_gate(run: Run, status: Status) -> Gate:
    if run.awaits_forge:
        raise Refusal("awaits_forge", f"It is signed off. {run.reason} Ask them to review it.")
    if run.status == status:
        return Gate.objects.get(step__run=run, decided_at=None)
    advice = {
        Status.RUNNING: "Wait until it needs a person.",
        Status.WAITING: "Approve it, request changes, or cancel it.",
        Status.ESCALATED: "Retry it or cancel it.",
    }.get(Status(run.status), "Start a new run.")
    raise Refusal(f"not_{status}", f"The run's status is {run.status}, not {status}. {advice}")


def _decide(run: Run, gate: Gate, decision: Gate.Decision, actor: Person, note: str = "") -> Run:
    gates.close_gate(run, gate, decision, by=actor, note=note)
    return gates.send_on(run)
