"""`ticket.comment` and `ticket.close`."""

from apps.sessions.services import redact
from apps.tickets.contract import trackers
from apps.tickets.services import close_ticket
from apps.workflows.language.actions import Close, Remark
from apps.workflows.visit import Result, Visit, handles


@handles("ticket.comment")
def comment(visit: Visit, config: Remark) -> Result:
    ticket = visit.run.ticket
    trackers[ticket.tracker.kind].comment(
        ticket, key=str(visit.step.id), text=redact(config.comment)
    )
    return Result("posted")


@handles("ticket.close")
def close(visit: Visit, config: Close) -> Result:
    run = visit.run
    outcome = f"Merged into {run.base_branch} as {run.merge_sha}." if run.merge_sha else "Done."
    comment = config.comment or f"{outcome} {run.url}"
    close_ticket(run.ticket, key=str(visit.step.id), comment=redact(comment))
    return Result("closed")
