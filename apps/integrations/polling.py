"""Asking a service what has changed. It is enough by itself, and it heals missed webhooks."""

from datetime import timedelta

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from apps.core.errors import Problem, Unavailable
from apps.core.unit import unit
from apps.integrations import deliveries, hosted_tracker, issues, pulls
from apps.integrations.contract import Hook, services
from apps.integrations.models import Connection, Delivery, Issue, Pull, Remote, Source

OVERLAP = timedelta(minutes=2)
"""A service's clock is not ours, and its search lags behind its writes."""

# What changes without a trace in any list is read in turn, so many at each poll.
UNSETTLED_PER_POLL = 10
SWEPT_PER_POLL = 1


def poll_if_due(connection: Connection) -> bool:
    now = timezone.now()
    due = Connection.objects.filter(id=connection.id, poll_due_at__lte=now)
    if not due.update(poll_due_at=now + timedelta(seconds=settings.RENSEI_POLL_SECONDS)):
        return False
    deliveries.forget_old(connection)
    _sweep(connection)
    for remote in connection.remotes.filter(pulls__is_open=True).distinct():
        _poll_pulls(remote)
    if services[connection.service].tracker:
        for source in connection.sources.order_by(F("polled_at").asc(nulls_first=True)):
            _poll_issues(source)
    services[connection.service].poll(connection)
    return True


def _poll_issues(source: Source) -> None:
    """Nothing is kept of a list that broke off, and nothing is concluded from what it lacks."""
    connection, began = source.connection, timezone.now()
    rows = issues.watched(connection).values_list("external_id", "blocker_ids")
    watched = {each for issue_id, blockers in rows for each in (issue_id, *blockers)}
    if not (watched or source.bindings.exists()):
        return
    since = source.polled_at - OVERLAP if source.polled_at else None
    try:
        adapter = hosted_tracker.adapter_of(connection)
        changes = list(adapter.changes(source, since=since, watched=watched))
    except Problem as problem:
        Source.objects.filter(id=source.id).update(problem=problem.message)
        return
    with unit():
        for change in changes:
            hook = Hook(f"poll {change.id} {change.version}", Delivery.POLL, {"issue": change.id})
            deliveries.store(connection, hook, priority=change.priority)
        Source.objects.filter(id=source.id).update(polled_at=began, problem="")


def _poll_pulls(remote: Remote) -> None:
    began, followed = timezone.now(), remote.pulls.filter(is_open=True)
    since = max(remote.polled_at or remote.created_at, followed.earliest("created_at").created_at)
    try:
        numbers = set(pulls.adapter_of(remote).changes(since=since - OVERLAP))
    except Unavailable:
        return
    except Problem as problem:
        deliveries.note(remote.connection, Delivery.POLL, f"{remote}: {problem.message}")
        return
    with unit():
        followed.filter(number__in=numbers).update(is_stale=True)
        Remote.objects.filter(id=remote.id).update(polled_at=began)


def _sweep(connection: Connection) -> None:
    """Checks, queues, deleted issues and blockers in other teams."""
    known = list(pulls.followed(connection).exclude(read_at=None).order_by("read_at"))
    unsettled = [each for each in known if each.standing.is_unsettled][:UNSETTLED_PER_POLL]
    chosen = [each.id for each in (*unsettled, *known[:SWEPT_PER_POLL])]
    Pull.objects.filter(id__in=chosen).update(is_stale=True)

    watched = issues.watched(connection).order_by("read_at").values("id")
    for group in (watched.exclude(blocker_ids=[]), watched):
        Issue.objects.filter(id__in=group[:SWEPT_PER_POLL]).update(read_at=None)
