"""Holding a session to its phases: what it is told, what it may write, and when it may pass."""

from dataclasses import replace
from uuid import UUID

from apps.collab import phases
from apps.collab.models import Phase, Progress
from apps.collab.targets import Target
from apps.core.text import one_line
from apps.policy.vocabulary import Caller as Principal
from apps.profiles.models import WorkType
from apps.runner.harnesses import HARNESSES, Harness
from apps.runner.protocol import Job, ToolCall
from apps.sessions.checks import call_checks, pass_checks
from apps.sessions.jobs import amendments
from apps.sessions.models import Session
from apps.sessions.selectors import caller_of, sessions_from

_GUIDE = """\
## Phases

Your work goes through five phases, and the platform holds you to them.

1. understand: read the code that the work is about.
2. plan: call `submit_plan` with 3 to 7 steps. Name every file that you will write, tests \
included, among the steps' outputs. Call it again whenever the plan changes.
3. execute: make the change. You can write only in this phase, and only to those outputs.
4. verify: call `advance_phase` with `to: verify`, which runs the test command. If tests fail \
that are no part of your work, give a narrower `command`. A failure returns you to execute.
5. complete: call `advance_phase` with `to: complete`. Only then can you finish with `passed`.

Work that you hand to other agents counts as yours once it is in your tree. You can finish with \
`failed` or `blocked` in any phase."""
_SPARSE_GUIDE = (
    "Read, call `submit_plan`, write only its outputs, call `advance_phase` to `verify` and then "
    "to `complete`, and `finish`."
)


def is_bound(principal: Principal) -> bool:
    """It takes no query, since it is asked at every write."""
    return (
        principal.work_type == WorkType.DEVELOPMENT
        and {"submit_plan", "advance_phase"}.issubset(principal.tools)
        and HARNESSES[principal.harness].ruled_on == Harness.ruled_on
        and not principal.interactive
    )


def _with_phases(session: Session, job: Job) -> Job:
    if "advance_phase" not in job.brief.tools:
        return job
    brief = replace(job.brief, start=_start_of(session, job))
    if is_bound(caller_of(session.id)):
        Progress.objects.get_or_create(session=session)
        guide = _SPARSE_GUIDE if brief.sparse else _GUIDE
        brief = replace(brief, instructions=f"{brief.instructions}\n\n{guide}")
    return replace(job, brief=brief)


def _start_of(session: Session, job: Job) -> str:
    """Work that came back, or that a session before it left, is still the agent's own."""
    if not session.depth or hasattr(session, "collaborator"):
        return job.checkout.base
    return sessions_from(session.origin)[0].context.checkout["commit"]


def _objection_to_a_write(principal: Principal, call: ToolCall) -> str | None:
    """A write with no tool is the runner's, which asks about a change as it delivers it."""
    if call.action != "file.write" or not call.tool or not is_bound(principal):
        return None
    progress = phases.progress_of(UUID(principal.session_id))
    if call.tool == "revert_changes" and progress.phase in (Phase.PLAN, Phase.EXECUTE):
        return None
    if progress.phase in (Phase.VERIFY, Phase.COMPLETE):
        return "you have left the phase `execute`. Call `advance_phase` with `to: execute` first."
    if progress.phase != Phase.EXECUTE:
        return f"nothing is written before the phase `execute`. {phases.standing(progress)}"
    outputs = (output for step in progress.plan for output in step["outputs"])
    if not any(Target(path).covers(Target(call.target)) for path in map(_path_of, outputs)):
        advice = "If it has to change, call `submit_plan` again with it among them."
        return f"{one_line(call.target)} is not among your plan's outputs. {advice}"
    return None


def _path_of(output: str) -> str:
    return output.partition("::")[0]


def _objection_to_a_pass(principal: Principal) -> str | None:
    if not is_bound(principal):
        return None
    if (progress := phases.progress_of(UUID(principal.session_id))).phase == Phase.COMPLETE:
        return None
    return f"Only work in the phase `complete` can pass. {phases.standing(progress)}"


amendments.register("phases", _with_phases)
# Checks are asked in the order of their names, and "claims" takes a claim as it allows a write.
call_checks.register("agent-phases", _objection_to_a_write)
pass_checks.register("phases", _objection_to_a_pass)
