"""Showing what agents are doing in their issues' threads, on a fixed share of the quota."""

import time
from contextlib import suppress

from django.db.models import Q, QuerySet

from apps.core.text import one_line
from apps.integrations.http import Rejected
from apps.integrations.linear import quota, threads
from apps.integrations.linear.client import LinearClient
from apps.integrations.linear.threads import Cursor, ThreadState
from apps.integrations.messages import Message, Tone
from apps.integrations.models import Issue
from apps.sessions.models import Activity, Session
from apps.workflows.models import Run, Status, Step

SHARE_OF_QUOTA = 0.2
RESERVE = 0.5
"""With less than this share of a budget left, it is all for other calls."""
SECONDS_BETWEEN_BATCHES = 10
"""In one thread."""
LINES_A_BATCH = 20


def mirror(client: LinearClient) -> None:
    """Send at most one batch, to the thread that has waited longest."""
    connection, now = client.connection, time.time()
    issues = connection.issues.filter(ticket__in=_working().values("ticket"))
    waits = {issue: now - issue.thread_state.get("sent_at", 0) for issue in issues}
    if not waits:
        return
    left = quota.last_seen(connection)
    pace = 3600 / (left.requests_an_hour * SHARE_OF_QUOTA)
    if left.share_left < RESERVE or min(waits.values()) < pace:
        return
    for issue in sorted(waits, key=waits.__getitem__, reverse=True):
        if waits[issue] >= SECONDS_BETWEEN_BATCHES and _send_news(client, issue):
            return


def _working() -> QuerySet[Run]:
    """A run that is closing its ticket has had its last word."""
    running = Run.objects.filter(status=Status.RUNNING, awaits_forge=False)
    return running.exclude(steps__kind="ticket.close")


def _send_news(client: LinearClient, issue: Issue) -> bool:
    with threads.turn(issue) as state:
        if not (thread := issue.thread or state.opened):
            return False
        if not (unsent := list(_unsent(issue, state))):
            return False
        end = (unsent[-1].session.created_at, unsent[-1].number)
        state.sending, state.sent_at = end, time.time()
        state.save(issue)
        if lines := [line for each in unsent for line in _lines_of(each)]:
            with suppress(Rejected):  # The session is gone, and the run's page has every line.
                threads.add_activity(client, thread, end, _batch(lines))
        state.mirrored, state.sending = end, None
        state.save(issue)
    return True


def _unsent(issue: Issue, state: ThreadState) -> QuerySet[Activity]:
    """Nothing, if the run has stopped or has begun to wait since we last looked."""
    steps = Step.objects.filter(run__in=_working().filter(ticket=issue.ticket_id))
    lines = Activity.objects.filter(session__origin__in=steps.values("id")).exclude(kind="usage")
    open_steps = steps.filter(ended_at=None).values("id")
    at_work = Session.objects.filter(origin__in=open_steps, ended_at=None)
    # There is one cursor, so a parallel branch's lines wait until the session before it has ended.
    if oldest := at_work.order_by("created_at").values_list("created_at", flat=True).first():
        lines = lines.filter(session__created_at__lte=oldest)
    if state.mirrored:
        lines = lines.filter(_after(state.mirrored))
    if state.sending and (interrupted := lines.exclude(_after(state.sending))).exists():
        lines = interrupted
    shown = lines.select_related("session").only("number", "kind", "text", "session__created_at")
    return shown.order_by("session__created_at", "number")


def _after(cursor: Cursor) -> Q:
    began, number = cursor
    return Q(session__created_at__gt=began) | Q(session__created_at=began, number__gt=number)


def _lines_of(activity: Activity) -> list[str]:
    if activity.kind == "output":
        return [line for line in activity.text.splitlines() if one_line(line)]
    return [f"{activity.kind.replace('_', ' ')}: {one_line(activity.text)}"]


def _batch(lines: list[str]) -> Message:
    left_out = len(lines[:-LINES_A_BATCH])
    text = f"Earlier lines left out: {left_out:,}. The run's page has them all." if left_out else ""
    return Message(Tone.PROGRESS, text, "\n".join(map(one_line, lines[-LINES_A_BATCH:])))
