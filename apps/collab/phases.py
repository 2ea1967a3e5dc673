"""The five phases of a session's work, and the gates between them. No gate calls a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q

from apps.audit import services as audit
from apps.collab import claims, groups, selectors
from apps.collab.models import Edit, Phase, Progress
from apps.core.errors import Refusal
from apps.core.text import digest, one_line
from apps.core.unit import unit_of_work
from apps.runner.protocol import Advance, shares_a_tree
from apps.sessions.models import Session
from apps.sessions.selectors import caller_of
from apps.sessions.services import hold, redact
from apps.swarm.selectors import descendants_of

FAILURES_PER_PLAN = 3

NEXT_STEP: dict[str, str] = {
    Phase.UNDERSTAND: "Read the code that the work is about, and then call `submit_plan`.",
    Phase.PLAN: "Call `submit_plan`.",
    Phase.EXECUTE: "Make the change, and then call `advance_phase` with `to: verify`.",
    Phase.VERIFY: "Once a verify has passed, call `advance_phase` with `to: complete`.",
    Phase.COMPLETE: "Call `finish`.",
}
_START_OVER = (
    f"That is {FAILURES_PER_PLAN} more failures, so start over. Undo your edits with "
    "`revert_changes`, which leaves what commands and a harness's own tools wrote. Then read the "
    "code again, and call `submit_plan` with another approach."
)


@dataclass(frozen=True)
class Step:
    description: str
    inputs: Sequence[str]
    outputs: Sequence[str]


def progress_of(session_id: UUID) -> Progress:
    return Progress.objects.filter(session=session_id).first() or Progress(session_id=session_id)


def standing(progress: Progress) -> str:
    return f"You are in the phase `{progress.phase}`. {NEXT_STEP[progress.phase]}"


@unit_of_work
def submit_plan(session_id: UUID, steps: Sequence[Step]) -> Progress:
    """Take a plan in place of any other, from whichever phase."""
    session, progress = hold(session_id), progress_of(session_id)
    _require_a_read(session)
    progress.plan = [
        {
            "description": redact(step.description),
            "inputs": list(map(redact, step.inputs)),
            "outputs": list(map(redact, step.outputs)),
        }
        for step in steps
    ]
    if progress.phase == Phase.UNDERSTAND:
        _enter(Phase.PLAN, progress, session)
    audit.append(session, "plan.submitted", steps=len(steps), plan=digest(str(progress.plan)))
    _enter(Phase.EXECUTE, progress, session)
    return progress


def advance(session_id: UUID, request: Advance) -> str:
    """Pass a gate, or record how a verify went. Returns what the agent is told."""
    if request.passed is not None:
        return _record_verification(session_id, passed=request.passed)
    said = standing(_pass_the_gate(session_id, request))
    if Phase(request.to) != Phase.COMPLETE or not shares_a_tree(caller_of(session_id).tools):
        return said
    # In a unit of its own, since the agents' lock is never taken after a session's.
    done = claims.complete_intent(actor=groups.collaborator_in(session_id))
    released, signalled = (one_line(", ".join(each)) for each in (done.released, done.signalled))
    return f"Released: {released or 'nothing'}. Signalled: {signalled or 'nothing'}. {said}"


@unit_of_work
def _pass_the_gate(session_id: UUID, request: Advance) -> Progress:
    session, progress, to = hold(session_id), progress_of(session_id), Phase(request.to)
    if to == Phase.PLAN:
        _require_a_read(session)
    elif progress.phase in (Phase.UNDERSTAND, Phase.PLAN):
        raise Refusal("no_plan", f"That takes a plan. {standing(progress)}")
    elif to == Phase.VERIFY and (busy := groups.others_still_write(caller_of(session_id))):
        raise Refusal("subtasks_at_work", busy)
    elif to == Phase.VERIFY and not _has_changed_something(session, request):
        advice = "Make the change first. If none is called for, finish with `blocked` and say why."
        raise Refusal("nothing_changed", f"You have changed nothing to verify. {advice}")
    elif to == Phase.COMPLETE and not progress.is_verified:
        advice = "Call `advance_phase` with `to: verify`."
        raise Refusal("not_verified", f"That takes a verify that passed. {advice}")
    _enter(to, progress, session)
    return progress


@unit_of_work
def _record_verification(session_id: UUID, *, passed: bool) -> str:
    session, progress = hold(session_id), progress_of(session_id)
    if progress.phase != Phase.VERIFY:  # The request is a repeat, or the agent has moved on.
        return standing(progress)
    audit.append(session, "phase.verified", passed=passed)
    if passed:
        progress.is_verified = True
        progress.save(update_fields=["is_verified"])
        return "The verify passed. Call `advance_phase` with `to: complete`."
    progress.failed_verifications += 1
    starts_over = progress.failed_verifications % FAILURES_PER_PLAN == 0
    _enter(Phase.PLAN if starts_over else Phase.EXECUTE, progress, session)
    return f"The verify failed. {_START_OVER if starts_over else standing(progress)}"


def _enter(phase: Phase, progress: Progress, session: Session) -> None:
    if phase != progress.phase:
        audit.append(session, "phase.entered", phase=phase, left=progress.phase)
    progress.phase = phase
    progress.is_verified &= phase == Phase.COMPLETE
    progress.save()


def _require_a_read(session: Session) -> None:
    """A command counts, since some harnesses read with nothing else."""
    looks = session.rulings.filter(action__in=["file.read", "shell.run"], allowed=True)
    if not looks.exclude(during_setup=True).exists():
        raise Refusal("nothing_read", f"You have read nothing yet. {NEXT_STEP[Phase.UNDERSTAND]}")


def _has_changed_something(session: Session, request: Advance) -> bool:
    """All that differs in its own tree is an agent's work. In its lead's, most is others'."""
    guests = selectors.collaborators().exclude(collaboration__lead=session)
    if (me := guests.filter(session=session).first()) is None:
        return bool(request.changed)
    for_me = Q(author__agent=me.agent) | Q(author__agent__in=descendants_of(me.agent))
    written = {
        *Edit.objects.filter(for_me).exclude(author=me).values_list("path", flat=True),
        *(claim.on.path for claim in me.claims.filter(opened=True)),
    }
    return request.has_edited or not written.isdisjoint(request.changed)
