"""A run, its steps, their sessions, and each ruling and model call, as one trace.

Spans hold ids, states, names and counts. They hold no prompt, reply, command, path or reason.
"""

from uuid import UUID, uuid4

from opentelemetry.trace import SpanKind

from apps.core.watching import watch
from apps.gateway.facts import ModelCalled
from apps.observability.selectors import label_of, run_of
from apps.observability.tracing import send_span
from apps.runner.protocol import Wire
from apps.sessions.facts import Ruled, SessionClosed
from apps.sessions.models import Session, State
from apps.workflows.facts import RunClosed, StepClosed
from apps.workflows.models import Status, Step

_NO_ERROR = (State.PASSED, State.CANCELLED)
_IN_THE_CONVENTIONS = {"bedrock": "aws.bedrock", "google": "gcp.gemini", "xai": "x_ai"}


def _trace_of(session_id: UUID) -> UUID:
    """A spawn key's session is in no run, and is a trace of its own."""
    return run_of(session_id) or session_id


@watch(RunClosed)
def _trace_run(closed: RunClosed) -> None:
    run = closed.run
    assert run.ended_at is not None
    send_span(
        "invoke_workflow",
        trace=run.id,
        span=run.id,
        parent=None,
        began=run.created_at,
        ended=run.ended_at,
        error=run.status if run.status == Status.FAILED else "",
        attributes={
            "gen_ai.operation.name": "invoke_workflow",
            "rensei.org.id": run.org_id,
            "rensei.project.id": run.project_id,
            "rensei.ticket.id": run.ticket_id,
            "rensei.run.id": run.id,
            "rensei.run.status": run.status,
            "rensei.run.attempts": run.attempts,
        },
    )


@watch(StepClosed)
def _trace_step(closed: StepClosed) -> None:
    step = closed.step
    assert step.ended_at is not None
    send_span(
        step.kind,
        trace=step.run_id,
        span=step.id,
        parent=step.run_id,
        began=step.created_at,
        ended=step.ended_at,
        error=step.outcome if step.outcome in ("failed", "blocked") else "",
        attributes={"rensei.step.node": step.node, "rensei.step.outcome": step.outcome},
    )


def _parent_of(session: Session) -> UUID | None:
    if (run_id := run_of(session.id)) is None:
        return None
    if Step.objects.filter(id=session.origin).exists():
        return session.origin
    return session.parent_id or run_id


@watch(SessionClosed)
def _trace_session(closed: SessionClosed) -> None:
    session = closed.session
    assert session.ended_at is not None
    agent = session.card.name if session.card else None
    queued = (session.started_at or session.ended_at) - session.created_at
    send_span(
        f"invoke_agent {agent}" if agent else "check",
        trace=_trace_of(session.id),
        span=session.id,
        parent=_parent_of(session),
        began=session.created_at,
        ended=session.ended_at,
        error="" if session.state in _NO_ERROR else session.state,
        attributes={
            "gen_ai.operation.name": agent and "invoke_agent",
            "gen_ai.agent.name": agent,
            "gen_ai.conversation.id": agent and session.id,
            "rensei.org.id": session.org_id,
            "rensei.session.id": session.id,
            "rensei.session.state": session.state,
            "rensei.session.harness": session.harness,
            "rensei.session.work_type": session.work_type,
            "rensei.session.pool": label_of(session.pool),
            "rensei.session.queued_seconds": queued.total_seconds(),
        },
    )


@watch(Ruled)
def _trace_ruling(ruled: Ruled) -> None:
    ruling = ruled.ruling
    send_span(
        "ruling",
        trace=_trace_of(ruling.session_id),
        span=ruling.id,
        parent=ruling.session_id,
        began=ruled.timing.began,
        ended=ruled.timing.ended,
        attributes={
            "rensei.ruling.id": ruling.id,
            "rensei.ruling.action": ruling.action,
            "rensei.ruling.allowed": ruling.allowed,
        },
    )


@watch(ModelCalled)
def _trace_model_call(called: ModelCalled) -> None:
    session_id, access, used = called.spender.session_id, called.spender.access, called.metered
    operation = "generate_content" if access.wire is Wire.GEMINI else "chat"
    send_span(
        f"{operation} {access.model}",
        trace=_trace_of(session_id),
        span=uuid4(),
        parent=session_id,
        began=called.timing.began,
        ended=called.timing.ended,
        kind=SpanKind.CLIENT,
        error=called.fault or "",
        attributes={
            "gen_ai.operation.name": operation,
            "gen_ai.provider.name": _IN_THE_CONVENTIONS.get(access.provider, access.provider),
            "gen_ai.request.model": access.model,
            "gen_ai.conversation.id": session_id,
            "gen_ai.usage.input_tokens": used.input_tokens if used else None,
            "gen_ai.usage.output_tokens": used.output_tokens if used else None,
            "gen_ai.usage.cache_read.input_tokens": used.cached_tokens if used else None,
            "rensei.cost_usd": float(used.cost_usd) if used and used.cost_usd is not None else None,
        },
    )
