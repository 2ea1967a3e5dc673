from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Exists, OuterRef, QuerySet, Sum
from django.utils import timezone

from apps.audit.search import chain
from apps.orgs.access import Person
from apps.projects.access import projects_for
from apps.survival.models import Scan, Share
from apps.workflows.models import Run


@dataclass(frozen=True)
class Score:
    runs: int
    lines_total: int
    lines_surviving: int


def scans_for(person: Person) -> QuerySet[Scan]:
    scans = Scan.objects.filter(project__in=projects_for(person))
    return scans.prefetch_related("shares__session__routing")


def due_scans() -> QuerySet[Scan]:
    return Scan.objects.filter(next_try_at__lte=timezone.now())


def merged_runs_with_no_scans() -> QuerySet[Run]:
    has_scans = Exists(Scan.objects.filter(run=OuterRef("id")))
    return Run.objects.filter(~has_scans, pull_request__merge_sha__gt="")


def merged_at(run: Run) -> datetime:
    """The chain has the moment, since a run can go on long after its merge."""
    entries = chain().filter(subject=str(run.id), type="pull_request.merged").order_by()
    times = map(datetime.fromisoformat, entries.values_list("time", flat=True))
    return min(times, default=run.ended_at or timezone.now())


def scores_by_arm(scans: QuerySet[Scan]) -> dict[str, dict[int, Score]]:
    """By arm key, and then by day. The key is empty for sessions from before arms had one."""
    groups = (
        Share.objects.filter(scan__in=scans)
        .values_list("session__routing__arm_key", "scan__day")
        .annotate(Count("scan", distinct=True), Sum("lines_total"), Sum("lines_surviving"))
        .order_by("session__routing__arm_key")
    )
    scores: defaultdict[str, dict[int, Score]] = defaultdict(dict)
    for arm, day, *figures in groups:
        scores[arm or ""][day] = Score(*figures)
    return dict(scores)
