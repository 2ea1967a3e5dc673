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
    step = run.steps.filter(ended_at=None).first()
    if step and written_at > step.created_at - _CLOCKS_DIFFER_BY:
        if run.status == Status.ESCALATED:
            services.retry_run(actor=actor, run_id=run.id, guidance=text)
            return "It answers the run, which goes on."
        if run.status == Status.WAITING and addressed:
            services.reject_run(actor=actor, run_id=run.id, reason=text)
            return "It sends the work back."
    is_new = add_comment(run.ticket, actor=actor, key=key, text=text)
    if is_new and step and (session := sessions_from(step.id).filter(ended_at=None).first()):
        try:
            steering.steer_session(actor=actor, session_id=session.id, text=text)
        except Refusal:
            return "The session at work cannot be steered, so the next agent is told."
        return "It steers the session."
    return "The next agent is told, if there is one."
