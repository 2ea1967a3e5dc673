"""What a person writes on a ticket, as its run takes it."""

from datetime import datetime, timedelta
from uuid import UUID

from apps.core.errors import Refusal
from apps.core.text import clip
from apps.core.unit import unit_of_work
from apps.orgs.access import Person
from apps.sessions.selectors import sessions_from
from apps.swarm import steering
from apps.tickets.services import add_comment
from apps.workflows import services
from apps.workflows.models import Status

_CLOCKS_DIFFER_BY = timedelta(minutes=1)


@unit_of_work
def reply_to_run(
    *, actor: Person, run_id: UUID, key: str, text: str, written_at: datetime, addressed: bool
) -> str:
    """Answer the run's question, send its work back, or steer it. Returns which, in words."""
    run = services.held(actor, run_id, "steer a run")
    text = clip(text, steering.MAX_CHARACTERS - 100)
    steps = list(run.steps.filter(ended_at=None).exclude(kind="approval").select_related("gate"))
    asking = [step for step in steps if hasattr(step, "gate") or step.kind == "pr.merge"]
    if asking and written_at > asking[0].created_at - _CLOCKS_DIFFER_BY:
        if run.status == Status.ESCALATED:
            services.retry_run(actor=actor, run_id=run.id, guidance=text)
            return "It answers the run, which goes on."
        if run.waiting_for in ("signoff", "approval") and addressed:
            signoff = next((step.node for step in asking if step.kind == "signoff"), "")
            services.reject_run(actor=actor, run_id=run.id, reason=text, step=signoff)
            return "It sends the work back."
    is_new = add_comment(run.ticket, actor=actor, key=key, text=text)
    at_work = sessions_from(*(step.id for step in steps)).filter(ended_at=None) if is_new else []
    if not (steered := [_steer(actor, session.id, text) for session in at_work]):
        return "The next agent is told, if there is one."
    if any(steered):
        return "It steers the session."
    return "The session at work cannot be steered, so the next agent is told."


def _steer(actor: Person, session_id: UUID, text: str) -> bool:
    try:
        steering.steer_session(actor=actor, session_id=session_id, text=text)
    except Refusal:
        return False
    return True
