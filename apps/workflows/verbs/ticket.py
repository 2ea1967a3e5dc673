"""`ticket.close`."""

from apps.sessions.services import redact
from apps.tickets.services import close_ticket
from apps.workflows.language.signatures import Close
from apps.workflows.visit import Result, Visit, handles


@handles("ticket.close")
def close(visit: Visit, config: Close) -> Result:
    run = visit.run
    outcome = f"Merged into {run.base_branch} as {run.merge_sha}." if run.merge_sha else "Done."
    comment = visit.render(config.comment) or f"{outcome} {run.url}"
    close_ticket(run.ticket, key=str(visit.step.id), comment=redact(comment))
    return Result("closed")
