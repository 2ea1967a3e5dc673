"""A connection's round: all that is due on it, by one worker at a time and one call at a time.

Services ask for no more than that, and nothing that a round does can then race with another.
"""

import logging
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from apps.core import events
from apps.core.errors import Problem, Unavailable
from apps.core.locks import lock
from apps.core.unit import unit
from apps.integrations import connections, deliveries, issues, polling, pulls, reports
from apps.integrations.contract import services
from apps.integrations.events import ConnectionHasWork
from apps.integrations.models import Connection, Issue, Pull
from apps.integrations.selectors import connections_in_use
from apps.workflows.engine import OUR_DOWNTIME
from apps.workflows.events import RunChanged, RunReopened
from apps.workflows.models import Run

Row = TypeVar("Row", Issue, Pull)

_LONGEST_ROUND_SECONDS = 30
_TRY_AGAIN_AFTER = timedelta(seconds=5)
_threads = threading.Semaphore(settings.RENSEI_WORKER_THREADS // 2)
"""Services that hang must leave threads for runs."""

logger = logging.getLogger(__name__)


@events.on(RunChanged)
def _note_what_is_due(event: RunChanged) -> None:
    run = Run.objects.get(id=event.run_id)
    with unit():
        for issue in Issue.objects.filter(ticket_id=run.ticket_id):
            reports.report_soon(issue)
        hosted = pulls.pulls_of(run)
        if pull := hosted.first():
            pulls.follow_soon(hosted, pull.remote.connection)


@events.on(RunReopened)
def _watch_again(event: RunReopened) -> None:
    """Nobody has looked at its issue or its pull request since it ended."""
    run = Run.objects.get(id=event.run_id)
    with unit():
        Issue.objects.filter(ticket_id=run.ticket_id).update(read_at=None)
        pulls.follow_again(run)
        events.publish(RunChanged(run.id))


@events.on(ConnectionHasWork)
def _tend_on_news(event: ConnectionHasWork) -> None:
    tend(event.connection_id)


def tend(connection_id: UUID) -> None:
    """If another round is under way, that one or the reconciler's next finds what is due."""
    if not _threads.acquire(blocking=False):
        return
    try:
        with lock(f"round:{connection_id}", wait=False) as held:
            if held and (connection := connections_in_use().filter(id=connection_id).first()):
                _go_round(connection)
    finally:
        _threads.release()


def _go_round(connection: Connection) -> None:
    connections.check_if_due(connection)
    if connection.problem:
        return
    deadline = time.monotonic() + _LONGEST_ROUND_SECONDS
    jobs = [
        deliveries.handle_next,
        _follow_next,
        _report_next,
        pulls.reread_next,
        issues.reread_next,
        polling.poll_if_due,
    ]
    # Each job does one thing in its turn, so that a long backlog of one kind holds no other up.
    while time.monotonic() < deadline and any([_attempt(job, connection) for job in jobs]):  # noqa: C419
        pass
    _attempt(services[connection.service].tend, connection)


def _attempt(job: Callable[[Connection], bool | None], connection: Connection) -> bool:
    """Returns whether it did something, and could do more."""
    try:
        return bool(job(connection))
    except OUR_DOWNTIME:
        raise
    except Unavailable:
        return False
    except Problem as problem:
        deliveries.note(connection, "error", problem.message)
    except Exception:
        logger.exception("A round of connection %s raised", connection.id)
    return False


def _report_next(connection: Connection) -> bool:
    return _do_next(connection.issues.all(), reports.report)


def _follow_next(connection: Connection) -> bool:
    return _do_next(pulls.followed(connection), pulls.follow)


def _do_next(rows: QuerySet[Row], do: Callable[[Row], object]) -> bool:
    """The mark is cleared last, and only if nothing has set it again meanwhile."""
    row = rows.filter(report_due_at__lte=timezone.now()).order_by("report_due_at").first()
    if row is None:
        return False
    unchanged = rows.filter(id=row.id, report_due_at=row.report_due_at)
    try:
        do(row)
    except Exception as error:
        is_final = isinstance(error, Problem) and not isinstance(error, Unavailable)
        unchanged.update(report_due_at=None if is_final else timezone.now() + _TRY_AGAIN_AFTER)
        raise
    unchanged.update(report_due_at=None)
    return True
