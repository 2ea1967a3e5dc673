"""What happens to a run when its pull request or its ticket changes somewhere else."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import UUID

from apps.core import events
from apps.core.errors import Problem
from apps.core.locks import lock
from apps.core.unit import unit, unit_of_work
from apps.repos.contract import Standing, forges
from apps.repos.services import adopt_merge
from apps.workflows import ending, gates, governor
from apps.workflows.events import RunCanAdvance
from apps.workflows.lanes import Lane
from apps.workflows.language.graph import Node
from apps.workflows.models import Gate, Run, Status
from apps.workflows.nodes.people import notes_for_the_signer, wanted_approvals
from apps.workflows.position import Position, run_lock


@contextmanager
def _while_unmerged(run_id: UUID) -> Iterator[Run | None]:
    with lock(run_lock(run_id)):
        run = Run.objects.filter(id=run_id, ended_at=None).first()
        yield run if run and not run.merge_sha else None


def follow_pull_request(run_id: UUID) -> None:
    """Bring a run in line with the forge's last word on its pull request."""
    with _while_unmerged(run_id) as run:
        if run is None or run.pull_request is None:
            return
        standing = forges[run.repository.forge].standing(run.pull_request)
        if standing.state == "merged" and standing.strays_from(run.base_branch):
            ending.cancel(run, f"The pull request was merged into {standing.base_branch} instead.")
        elif standing.state == "merged":
            _go_on_from_the_merge(run, standing)
        elif standing.state == "closed":
            by = f" by {standing.ended_by}" if standing.ended_by else ""
            ending.cancel(run, f"The pull request was closed{by}.")
        elif run.status != Status.PAUSED:
            _pass_on_the_news(run, standing)


def _pass_on_the_news(run: Run, standing: Standing) -> None:
    assert run.pull_request is not None
    if run.awaits_forge:
        _wake_if_news(run, standing)
    elif signoff := gates.open_gates(run).filter(step__kind="signoff").first():
        if standing.head_sha != run.pull_request.head_sha:
            _withdraw_signoff_request(run, signoff)
        else:
            _renew_notes(run, signoff)
    if run.steps.filter(ended_at=None, sleeps_until=None).exists():
        with unit():
            events.publish(RunCanAdvance(run.id))


def _renew_notes(run: Run, signoff: Gate) -> None:
    signoff.question = notes_for_the_signer(run)
    signoff.save(update_fields=["question"])
    if run.waiting_for == "signoff":
        Run.objects.filter(id=run.id).update(reason=signoff.standing)


def follow_closed_ticket(run_id: UUID) -> bool:
    """Cancel the run, unless a merge or the run itself closed the ticket. Returns whether."""
    with _while_unmerged(run_id) as run:
        if (
            run is None
            or run.steps.filter(kind="ticket.close", outcome__in=["", "closed"]).exists()
        ):
            return False
        if pull := run.pull_request:
            with suppress(Problem):  # Agents must stop even so. A merge is recorded once it shows.
                standing = forges[run.repository.forge].standing(pull, fresh=True)
                if standing.state == "merged" and not standing.strays_from(run.base_branch):
                    _go_on_from_the_merge(run, standing)
                    return False
        ending.cancel(run, "The ticket was closed, so nothing was merged.")
        return True


@unit_of_work
def _go_on_from_the_merge(run: Run, standing: Standing) -> None:
    assert run.pull_request is not None
    position = Position.of(run)
    is_merging = any(step.kind == "pr.merge" for step in position.open)
    merge, scope = _nearest_merge(position)
    owed = _approval_owed(position, before=merge) if merge and not is_merging else ""
    adopt_merge(
        run.pull_request, standing, run_id=run.id, signed_sha=run.approved_sha, approval_owed=owed
    )
    governor.release(run)
    if not is_merging:
        reason = f"{standing.ended_by or 'Someone'} merged the pull request."
        ending.interrupt(run, position.within(scope), Gate.Decision.SUPERSEDED, reason)
        if owed:
            ending.interrupt(run, run.steps.filter(ended_at=None), Gate.Decision.SUPERSEDED, reason)
            ending.end_run(run, Status.FAILED, f"{reason} Nobody had approved at {owed}.")
            return
        if merge is None:
            ending.end_run(run, Status.SUCCEEDED)
            return
        position.open_step(merge, scope)
    gates.send_on(run)


def _approval_owed(position: Position, *, before: Node) -> str:
    """A merge by hand is a fact, but it does not unlock the steps that an approval guards."""
    graph = position.run.revision.graph
    under_way = [step.node for step in position.open]
    before_them = [step.came_from for step in position.open if step.came_from is not None]
    asked = position.run.steps.filter(number__in=before_them)
    if any(graph.nodes[name].goes_back for name in under_way):
        under_way += asked.values_list("node", flat=True)
    gates_ahead = (
        name for name in graph.ahead_of(under_way) if graph.nodes[name].kind == "approval"
    )
    return min((name for name in gates_ahead if before.id in graph.ahead_of([name])), default="")


def _nearest_merge(position: Position) -> tuple[Node | None, Lane]:
    """That of the innermost group that is under way and has one, or else the workflow's own."""
    nodes = position.run.revision.graph.nodes
    for step in sorted(position.open, key=lambda each: -len(Lane(each.lane).scope)):
        for node in nodes.values():
            if node.kind == "pr.merge" and node.group == nodes[step.node].group:
                return node, Lane(step.lane).scope
    return None, Lane()


@unit_of_work
def _wake_if_news(run: Run, standing: Standing) -> None:
    moved = standing.head_sha != run.head_sha or standing.strays_from(run.base_branch)
    if moved or standing.named("failed") or wanted_approvals(standing) != run.reason:
        gates.send_on(run)


def _withdraw_signoff_request(run: Run, gate: Gate) -> None:
    """A workflow with no branch for this learns of the push at the merge."""
    if "changed" not in run.revision.graph.nodes[gate.step.node].edges:
        return
    assert run.pull_request is not None
    pushed = forges[run.repository.forge].fetch(run.repository, run.branch)
    if pushed not in (None, run.pull_request.head_sha):
        with unit():
            gates.close_gate(run, gate, Gate.Decision.SUPERSEDED, by=None)
            gates.send_on(run)
