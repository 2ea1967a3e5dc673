"""`agent.invoke`: give the work to an agent, and judge what comes back."""

from dataclasses import replace

from apps.agents.models import AgentCard
from apps.agents.selectors import card_named
from apps.core.unit import unit
from apps.orgs.selectors import secret_values
from apps.profiles.arms import Arm, arm_list
from apps.profiles.models import Fault, WorkType
from apps.profiles.selectors import last_call_of
from apps.repos.mirror import Conflict
from apps.repos.trailers import with_trailers
from apps.routing.services import AllPaused, Unroutable, Work, prepare_to_rank, weigh
from apps.runner.redaction import Redactor
from apps.sessions.dispatch import dispatch_agent, work_for
from apps.sessions.models import Session, State
from apps.sessions.selectors import sessions_from
from apps.swarm.mailbox import lock_agents
from apps.swarm.presentation import introduction
from apps.swarm.roots import seat_stage
from apps.workflows import briefing, governor, merge_queue
from apps.workflows.language.actions import Dispatch, Invoke
from apps.workflows.language.signatures import BLOCKED
from apps.workflows.models import Gate
from apps.workflows.verbs.handoffs import agent_for, handoff_to
from apps.workflows.verbs.sessions import needs_a_session, place_for
from apps.workflows.visit import Result, RunFailure, Visit, handles

_PROVIDER_FAILED = (State.PROVIDER_FAILED, State.RATE_LIMITED)
_OUTCOMES = {State.PASSED: "passed", State.FAILED: "failed", State.TIMED_OUT: "failed"}


@handles("agent.invoke")
def invoke(visit: Visit, config: Invoke) -> Result | None:
    sessions = list(sessions_from(visit.step.id))
    if needs_a_session(sessions):
        if sessions and sessions[-1].state == State.HALTED:
            _take_delivery(visit, sessions[-1])
        dispatch(visit, config, sessions)
        return None
    if not (session := sessions[-1]).ended_at:
        return None
    if session.state == State.SETUP_FAILED:
        raise RunFailure(session.reason)

    objection = _take_delivery(visit, session)
    if session.state in _PROVIDER_FAILED:
        try:
            dispatch(visit, config, sessions)
            return None
        except Unroutable:
            _give_up_if_misconfigured(visit, session)
    return _result_of(visit, session, objection)


def _arms_that_ended(state: State, sessions: list[Session]) -> list[Arm]:
    return [each.routing.arm for each in sessions if each.routing and each.state == state]


def dispatch(visit: Visit, config: Dispatch, earlier: list[Session]) -> None:
    """Under a pause the step stays open with no session, and the reconciler keeps trying it."""
    run, card = visit.run, card_named(config.card)
    room = governor.require_session_left(run)
    if not governor.admit(run):
        return
    work = work_for(
        card,
        run.project_id,
        node_arms=config.arms,
        run_arms=arm_list.validate_python(run.arms),
        failed_arms=_arms_that_ended(State.PROVIDER_FAILED, earlier),
        interactive=config.interactive,
    )
    work = replace(
        work,
        limited_arms=_arms_that_ended(State.RATE_LIMITED, earlier),
        crashed_arms=_arms_that_ended(State.CRASHED, earlier),
    )
    try:
        if run.reason:  # It is waiting, so look before git is put to work.
            weigh(work)
        _start_session(visit, config, card, work, is_first=not earlier, room=room)
    except AllPaused as paused:
        with unit():
            merge_queue.leave(run)
            run.explain(str(paused))
            run.save()


def _start_session(
    visit: Visit, config: Dispatch, card: AgentCard, work: Work, *, is_first: bool, room: int | None
) -> None:
    run, develops = visit.run, card.work_type == WorkType.DEVELOPMENT
    place = place_for(
        visit,
        commit=run.tip,
        merge=run.conflicting_base_sha if develops else "",
        timeout_seconds=config.timeout_seconds,
        # Once the work has changed the tree, it may be what broke set-up, and can repair it.
        setup_must_pass=not run.head_sha,
    )
    agent = agent_for(visit)
    handoff = handoff_to(agent, visit)
    task = briefing.task_for(
        visit, card, instructions=config.prompt, place=introduction(agent, handoff)
    )
    prepare_to_rank(work)
    with unit():
        lock_agents(run.project_id)
        session = dispatch_agent(
            place=place, card=card, work=work, task=task, stall_seconds=config.stall_seconds
        )
        seat_stage(agent, session, room=room, handoff=handoff)
        merge_queue.leave(run)
        run.attempts += develops and is_first
        run.explain("")
        run.save()


def _take_delivery(visit: Visit, session: Session) -> str:
    """Make the session's commit the head, finished or not. If it is unfit, returns why."""
    run, mirror, commit = visit.run, visit.mirror, session.delivered_sha
    if commit in ("", run.head_sha):
        return ""
    if (start := session.context.checkout["commit"]) != run.tip:
        if mirror.same_files(commit, start) or mirror.contains(run.tip, commit):
            return ""
        message = with_trailers(f"Merge the work of {visit.node.name}", run_id=run.id)
        try:
            commit = mirror.merge(run.tip, commit, message=message)
        except Conflict as conflict:
            return f"The work conflicts in {conflict} with that of a branch beside it."
    base = run.conflicting_base_sha or run.base_sha
    if run.conflicting_base_sha:
        if marked := mirror.new_conflict_markers(commit, parents=[run.tip, base]):
            return f"The conflict with {run.base_branch} is still in {', '.join(marked[:10])}."
    elif mirror.same_files(commit, run.tip):
        return ""
    if mirror.adds_text(base, commit, Redactor(secret_values()).pattern):
        return "The change holds a secret, so it was dropped. Keep keys and tokens out of files."
    run.head_sha, run.base_sha, run.conflicting_base_sha = commit, base, ""
    return ""


def _why_not_a_change(visit: Visit) -> str:
    run, mirror = visit.run, visit.mirror
    if not run.head_sha or mirror.same_files(run.head_sha, run.base_sha):
        return "No changes: the agent reported success but changed nothing."
    rejections = Gate.objects.filter(step__run=run, decision=Gate.Decision.REJECTED)
    rejections = rejections.exclude(head_sha="")
    if any(mirror.same_files(run.head_sha, gate.head_sha) for gate in rejections):
        return "No changes: the agent reported success, but the files are the ones sent back."
    return ""


def _result_of(visit: Visit, session: Session, objection: str) -> Result:
    outcome = _OUTCOMES.get(State(session.state), BLOCKED)
    if outcome == "passed" and session.work_type == WorkType.DEVELOPMENT:
        objection = objection or _why_not_a_change(visit)
        outcome = "failed" if objection else outcome
    return Result(
        outcome,
        f"{session.reason} {objection}".strip(),
        detail=session.summary or ("" if outcome == "passed" else session.output),
        output={
            "work_type": session.work_type,
            "head_sha": visit.run.tip,
            "session": str(session.id),
            **({"data": session.data} if session.data else {}),
        },
    )


def _give_up_if_misconfigured(visit: Visit, session: Session) -> None:
    """A key or a model that never worked is a mistake to correct, not something to wait out."""
    call = last_call_of(session.id)
    nothing_to_keep = not visit.run.budget.tokens and not visit.run.head_sha
    if nothing_to_keep and call and call.fault in (Fault.WRONG_KEY, Fault.UNKNOWN_MODEL):
        raise RunFailure(session.reason)
