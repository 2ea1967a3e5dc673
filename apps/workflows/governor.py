"""Which runs may work now: by blockers, by priority, and within their project's limits."""

from uuid import UUID

from django.db.models import QuerySet

from apps.core import events
from apps.core.errors import Problem
from apps.core.locks import lock_until_commit
from apps.core.unit import unit, unit_of_work
from apps.projects.models import Project
from apps.sessions.models import Session, State
from apps.tickets.models import Ticket
from apps.workflows import merge_queue
from apps.workflows.events import RunCanAdvance, RunChanged
from apps.workflows.models import Run, Slot, Status

_ORDER = ("ticket__priority", "created_at")


def _in_line() -> QuerySet[Run]:
    return Run.objects.filter(slot=Slot.WANTED, ticket__blockers=[]).order_by(*_ORDER)


def first_in_each_line() -> QuerySet[Run]:
    return _in_line().order_by("project_id", *_ORDER).distinct("project_id")


def admit(run: Run) -> bool:
    """Whether the run may put agents to work. If not, its reason says what it waits for."""
    return run.slot == Slot.HELD or _take_slot(run)


@unit_of_work
def _take_slot(run: Run) -> bool:
    lock_until_commit(f"governor:{run.project_id}")
    before = (run.slot, run.reason)
    Run.objects.filter(id=run.id).update(slot=Slot.WANTED)
    why_not = why_blocked(run) or _why_no_room(run)
    run.slot = Slot.WANTED if why_not else Slot.HELD
    run.explain(why_not)
    run.save(update_fields=["slot", "reason"])
    if why_not:
        merge_queue.leave(run)
    else:
        call_next(run.project_id)
    if (run.slot, run.reason) != before:
        events.publish(RunChanged(run.id))
    return not why_not


def why_blocked(run: Run) -> str:
    blockers = Ticket.objects.values_list("blockers", flat=True).get(id=run.ticket_id)
    return f"Held until its blockers close: {', '.join(blockers[:10])}." if blockers else ""


def _why_no_room(run: Run) -> str:
    limit = Project.objects.values_list("concurrency", flat=True).get(id=run.project_id)
    if limit is None:
        return ""
    room = limit - Run.objects.filter(project_id=run.project_id, slot=Slot.HELD).count()
    line = _in_line().filter(project_id=run.project_id).values_list("id", flat=True)
    if run.id in line[: max(room, 0)]:
        return ""
    return f"Held until there is room: its project's concurrency is {limit}."


def step_aside(run: Run) -> None:
    """Let others work and merge, since this run waits for something slow."""
    if run.slot or run.queued_to_merge_at:
        with unit():
            merge_queue.leave(run)
            release(run)


@unit_of_work
def release(run: Run) -> None:
    """Call this before a step waits for a person or a forge, and as the run ends."""
    if run.slot and not _has_an_agent_at_work(run):
        run.slot = ""
        run.save(update_fields=["slot"])
        call_next(run.project_id)


def _has_an_agent_at_work(run: Run) -> bool:
    """Or one that waits for room, in a branch beside the one that would give the slot up."""
    steps = run.steps.filter(ended_at=None, kind__startswith="agent.")
    if run.status == Status.PAUSED:
        return Session.objects.filter(origin__in=steps.values("id"), ended_at=None).exists()
    return steps.exists()


def call_next(project_id: UUID) -> None:
    if first := _in_line().filter(project_id=project_id).values_list("id", flat=True).first():
        events.publish(RunCanAdvance(first))


def require_session_left(run: Run) -> int | None:
    """Returns how many the ticket has left after this one, for the stage's children."""
    if (cap := run.project.sessions_per_ticket) is None:
        return None
    agents = Session.objects.filter(budget__run__ticket_id=run.ticket_id).exclude(harness="")
    used = agents.exclude(state=State.HALTED).count()
    if used >= cap:
        raise Problem(
            "session_cap",
            f"The ticket has used all of its {cap} sessions. "
            "Split it, or raise the project's sessions_per_ticket and retry.",
        )
    return cap - used - 1
