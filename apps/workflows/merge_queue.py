"""Runs merge into one base branch one at a time, so that what was tested is what lands."""

from django.db.models import QuerySet
from django.utils import timezone

from apps.core import events
from apps.core.locks import lock_until_commit
from apps.core.unit import unit_of_work
from apps.workflows.events import RunCanAdvance
from apps.workflows.models import Run
from apps.workflows.visit import Waiting


def _queue_of(run: Run) -> QuerySet[Run]:
    lock_until_commit(f"merge-queue:{run.repository_id}:{run.base_branch}")
    same_base = Run.objects.filter(repository_id=run.repository_id, base_branch=run.base_branch)
    return same_base.exclude(queued_to_merge_at=None).order_by("queued_to_merge_at", "id")


def take_turn(run: Run) -> None:
    """Join the queue, if the run is not in it, and wait until it is at the front."""
    if not _is_first(run):
        raise Waiting(f"Waiting for its turn to merge into {run.base_branch}.")


@unit_of_work
def _is_first(run: Run) -> bool:
    queue = _queue_of(run)
    if run.queued_to_merge_at is None:
        run.queued_to_merge_at = timezone.now()
        run.save(update_fields=["queued_to_merge_at"])
    return queue.values_list("id", flat=True).first() == run.id


def leave(run: Run) -> None:
    """Call this, inside a unit, before anything slow: an agent, a person, or the end."""
    if run.queued_to_merge_at is None:
        return
    queue = _queue_of(run)
    run.queued_to_merge_at = None
    run.save(update_fields=["queued_to_merge_at"])
    if following := queue.values_list("id", flat=True).first():
        events.publish(RunCanAdvance(following))
