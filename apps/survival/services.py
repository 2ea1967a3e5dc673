import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import cache
from math import inf

from django.db.models import F
from django.utils import timezone

from apps.audit import services as audit
from apps.core.actors import SYSTEM
from apps.core.errors import Problem
from apps.core.unit import unit_of_work
from apps.repos.contract import forges
from apps.repos.mirror import Mirror
from apps.repos.models import Repository
from apps.routing.rewards import record_survival
from apps.survival import selectors
from apps.survival.authors import authors_of
from apps.survival.measure.history import Skipped, history_of
from apps.survival.measure.tracing import Trace
from apps.survival.models import DAYS, Scan, Share

ON_TIME_WITHIN = timedelta(hours=1)
FIRST_WAIT = timedelta(minutes=5)
LONGEST_WAIT = timedelta(hours=12)
MAX_TRIES = 60
"""About four weeks of them."""
_RUNS_IN_A_ROUND = 200

logger = logging.getLogger(__name__)


def schedule_scans() -> None:
    for run in selectors.merged_runs_with_no_scans()[:_RUNS_IN_A_ROUND]:
        merged_at = selectors.merged_at(run)
        moments = {day: merged_at + timedelta(days=day) for day in DAYS}
        scans = [
            Scan(project_id=run.project_id, run=run, day=day, due_at=moment, next_try_at=moment)
            for day, moment in moments.items()
        ]
        Scan.objects.bulk_create(scans, ignore_conflicts=True)


def run_due_scans(*, seconds: float = inf) -> None:
    """Each base branch is fetched once. What there is no time to start is left for next time."""
    deadline, fetch = time.monotonic() + seconds, cache(_fetch)
    due = selectors.due_scans().select_related("run__repository", "run__pull_request")
    for scan in due.order_by("next_try_at")[: _RUNS_IN_A_ROUND * len(DAYS)]:
        try:
            _try(scan, fetch)
        except Exception:  # One repository's trouble must not hold up the others.
            logger.exception("The survival scan %s failed, and will be tried again.", scan.id)
        if time.monotonic() > deadline:
            return


def _fetch(repository: Repository, branch: str) -> str | Problem:
    """A failure is returned, so that it is remembered too."""
    try:
        tip = forges[repository.forge].fetch(repository, branch)
    except Problem as problem:
        return problem
    return tip or Skipped("branch_gone", f"{repository} no longer has the branch {branch}.")


def _try(scan: Scan, fetch: Callable[[Repository, str], str | Problem]) -> None:
    """The next try is booked first, so that a scan which kills its worker also waits."""
    pending = Scan.objects.filter(id=scan.id, status=Scan.Status.PENDING)
    wait = min(FIRST_WAIT * 2 ** min(scan.tries, 10), LONGEST_WAIT)
    if not pending.update(tries=F("tries") + 1, next_try_at=timezone.now() + wait):
        return
    try:
        if scan.tries >= MAX_TRIES:
            raise Skipped("gave_up", f"It was tried {MAX_TRIES} times. {scan.reason}".strip())
        if isinstance(tip := fetch(scan.run.repository, scan.run.base_branch), Problem):
            raise tip
        _measure(scan, tip)
    except Skipped as skip:
        _end(scan, Scan.Status.SKIPPED, code=skip.code, reason=skip.message)
    except Problem as problem:
        pending.update(code=problem.code, reason=problem.message)


def _measure(scan: Scan, tip: str) -> None:
    """The lines are taken from the branch, so it makes no difference how the forge merged it."""
    run, pull = scan.run, scan.run.pull_request
    assert pull is not None
    is_late = timezone.now() > scan.due_at + ON_TIME_WITHIN
    with history_of(Mirror(run.repository).path) as history:
        head, merge = history.commit(pull.head_sha), history.commit(pull.merge_sha)
        path = history.path(merge, tip, until=scan.due_at if is_late else None)
        trace = Trace(history, base=history.fork_point(run.base_sha, head), head=head)
        authors = authors_of(trace.added, run=run, head=head, history=history)
        trace.follow([head, merge])
        merged = trace.surviving
        trace.follow(path)
    surviving = trace.surviving
    written, left = (Counter(map(authors.get, lines)) for lines in (merged, surviving))
    shares = [
        Share(scan=scan, session_id=author, lines_total=count, lines_surviving=left[author])
        for author, count in written.items()
        if author
    ]
    scan.head_sha, scan.lines_total, scan.lines_surviving = path[-1], len(merged), len(surviving)
    _end(scan, Scan.Status.MEASURED, shares=shares)


@unit_of_work
def _end(
    scan: Scan,
    status: Scan.Status,
    *,
    code: str = "",
    reason: str = "",
    shares: Sequence[Share] = (),
) -> None:
    figures = {
        "head_sha": scan.head_sha,
        "lines_total": scan.lines_total,
        "lines_surviving": scan.lines_surviving,
    }
    pending = Scan.objects.filter(id=scan.id, status=Scan.Status.PENDING)
    if not pending.update(status=status, code=code, reason=reason, next_try_at=None, **figures):
        return
    for share in Share.objects.bulk_create(shares):
        if decision_id := share.session.routing_id:
            record_survival(
                decision_id,
                day=scan.day,
                lines_total=share.lines_total,
                lines_surviving=share.lines_surviving,
            )
    audit.append(SYSTEM, f"survival.{status}", run=scan.run_id, day=scan.day, code=code, **figures)
