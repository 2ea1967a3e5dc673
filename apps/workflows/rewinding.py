"""Taking a run back to a step on its way, even one that has failed or been cancelled."""

from functools import cache
from uuid import uuid4

from apps.audit import services as audit
from apps.core import events
from apps.core.errors import Refusal
from apps.core.text import one_line
from apps.orgs.access import Person
from apps.tickets.models import Ticket
from apps.tickets.services import add_comment
from apps.workflows import merge_queue
from apps.workflows.ending import interrupt
from apps.workflows.events import RunReopened
from apps.workflows.intake import lock_intake
from apps.workflows.language.mistakes import suggest
from apps.workflows.models import Gate, Run, Status
from apps.workflows.position import Position

_TAKE_IN_COMMITS = ("pr.open", "pr.checks", "pr.update", "pr.merge", "signoff", "ci")
_TESTS = ("repo.test", "ci")


def way_so_far(run: Run) -> list[str]:
    """The nodes that a retry can start from. Nothing that is still owed lies before any of them.

    A pass that a loop has taken back is not on the way. Nor is the inside of a branch or a group.
    Nor is a step that took commits in: the second time it would find none, and skip their test.
    """
    if run.status == Status.SUCCEEDED:
        return []
    way: list[str] = []
    kinds = {}
    redone_by = cache(lambda loop: run.revision.graph.redone_by(loop))
    for node, kind, outcome in run.steps.filter(lane="").values_list("node", "kind", "outcome"):
        kinds[node] = kind
        undone = redone_by(node) if (kind, outcome) == ("loop", "again") else {node}
        kept = next((place for place, name in enumerate(way) if name in undone), len(way))
        way = [*way[:kept], node]
        if kind in _TAKE_IN_COMMITS and outcome in ("updated", "changed"):
            tests = [place for place, name in enumerate(way[:-1]) if kinds[name] in _TESTS]
            way = way[: tests[-1] + 1 if tests else -1]
    merges = [index for index, name in enumerate(way) if kinds[name] == "pr.merge"]
    first = merges[-1] if merges and run.merge_sha else 0
    return [name for name in way[first:] if kinds[name] not in ("escalation", "loop")]


def rewind(run: Run, *, to: str, actor: Person, guidance: str) -> None:
    """Call this in a unit, with the run's lock. The work that it has is kept."""
    if run.status == Status.SUCCEEDED:
        raise Refusal("run_ended", "The run has succeeded. Start a new one.")
    if to not in (way := way_so_far(run)):
        message = (
            f"`{one_line(to, 60)}` is not on the run's way so far, outside branches and groups."
        )
        raise Refusal("not_on_the_way", f"{message} {suggest(to, way)}")
    if run.ended_at:
        _reopen(run)
    position = Position.of(run)
    interrupt(run, position.open, Gate.Decision.SUPERSEDED, f"Retried from {to}.", by=actor)
    merge_queue.leave(run)
    run.status = Status.RUNNING
    run.counted_from = position.open_step(run.revision.graph.nodes[to]).number
    if guidance:
        add_comment(run.ticket, actor=actor, key=str(uuid4()), text=guidance)
    audit.append(actor, "run.rewound", run=run.id, node=to)


def _reopen(run: Run) -> None:
    lock_intake()
    if run.ticket.status == Ticket.Status.CLOSED and not run.merge_sha:
        raise Refusal("ticket_closed", "Its ticket is closed. File a new one.")
    if newer := run.ticket.runs.filter(created_at__gt=run.created_at).first():
        raise Refusal("run_replaced", f"Its ticket has a newer run. Go on with {newer.url}")
    run.status, run.ended_at = Status.RUNNING, None
    run.save()
    events.publish(RunReopened(run.id))
