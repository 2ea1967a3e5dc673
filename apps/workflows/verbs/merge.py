"""`pr.merge`. Only a commit that was signed off is ever merged."""

from dataclasses import replace
from datetime import timedelta
from typing import NoReturn

from django.utils import timezone

from apps.core.errors import Problem, Unavailable
from apps.core.unit import unit
from apps.repos.contract import Moved, Obstructed, Standing
from apps.repos.models import PullRequest
from apps.repos.services import adopt_merge, merge_pull_request
from apps.repos.trailers import with_trailers
from apps.tickets.services import is_still_open
from apps.workflows import gates, governor, merge_queue
from apps.workflows.language.actions import ForgeWait
from apps.workflows.language.signatures import BLOCKED
from apps.workflows.models import Gate, Run
from apps.workflows.nodes.people import wanted_approvals
from apps.workflows.pushes import take_in_push
from apps.workflows.verbs.pull import checks_setback, failure_of, publish_if_behind, pull_request_of
from apps.workflows.visit import Asleep, Result, RunCancelled, Visit, Waiting, handles

_HANDED_OVER = "the merge queue"
_QUEUE_SHOWS_IT_WITHIN = timedelta(minutes=1)


@handles("pr.merge")
def merge(visit: Visit, config: ForgeWait) -> Result | None:
    run = visit.run
    pull = pull_request_of(run)
    try:
        setback = None if pull.merge_sha else _try_to_merge(visit, pull, config)
    except Moved:
        return take_in_push(visit, pull) or Result("moved", f"{run.base_branch} moved.")
    if setback and setback.outcome == "failed" and "failed" not in visit.node.written:
        return _as_if_rejected(visit, setback)
    if not pull.merge_sha:
        return setback
    governor.step_aside(run)
    return Result("merged", output={"merge_sha": pull.merge_sha})


def _as_if_rejected(visit: Visit, setback: Result) -> Result:
    """With no branch for a failure, the work goes where a request for changes would."""
    nodes = visit.run.revision.graph.nodes
    signoffs = (nodes[step.node] for step in reversed(visit.history) if step.kind == "signoff")
    ours = (node for node in signoffs if node.group == visit.node.group)
    if len(back := next((node.edges.get("rejected", ()) for node in ours), ())) == 1:
        return replace(setback, otherwise=back)
    return replace(setback, outcome=BLOCKED)


def _try_to_merge(visit: Visit, pull: PullRequest, config: ForgeWait) -> Result | None:
    run = visit.run
    if setback := _lacks_signoff(visit):
        return setback
    standing = visit.forge.standing(pull)
    if standing.is_queued or visit.has_waited_for(_HANDED_OVER):
        return _follow_the_queue(visit, pull, standing)
    if blocked := governor.why_blocked(run):
        governor.step_aside(run)
        raise Waiting(blocked)
    if not standing.has_queue:
        merge_queue.take_turn(run)
    publish_if_behind(run, pull)
    # What is on record costs no call. Only when that allows the merge is anyone asked again.
    for fresh in (False, True):
        if fresh:
            _require_open_ticket(run)
        standing = _standing_of(visit, pull, fresh=fresh)
        if standing.state == "merged":
            return _adopt(visit, pull, standing)
        if setback := checks_setback(visit, standing, config):
            return setback
        if standing.missing_approvals:
            _await_approvals(run, standing)
    message = with_trailers(f"Merge {run.branch}\n\n{run.title}", run_id=run.id)
    if not merge_pull_request(
        pull, standing, base_sha=run.base_sha, message=message, run_id=run.id
    ):
        visit.waiting_since(_HANDED_OVER)
        raise Waiting("In the forge's merge queue.")
    return None


def _standing_of(visit: Visit, pull: PullRequest, *, fresh: bool) -> Standing:
    standing = visit.forge.standing(pull, fresh=fresh)
    if standing.strays_from(pull.base_branch) and not fresh:  # It may have been changed back.
        standing = visit.forge.standing(pull, fresh=True)
    if standing.strays_from(pull.base_branch):
        raise Obstructed(
            "retargeted",
            f"The pull request was tested against {pull.base_branch}, and now targets "
            f"{standing.base_branch}. Change it back, then retry.",
        )
    return standing


def _require_open_ticket(run: Run) -> None:
    try:
        is_open = is_still_open(run.ticket)
    except Unavailable:
        governor.step_aside(run)  # One tracker's trouble must not hold up other trackers' runs.
        raise
    if not is_open:
        raise RunCancelled("The ticket was closed, so nothing was merged.")


def _await_approvals(run: Run, standing: Standing) -> NoReturn:
    with unit():
        governor.step_aside(run)
        run.awaits_forge, run.reason = True, wanted_approvals(standing)
        gates.settle(run)
    raise Asleep


def _lacks_signoff(visit: Visit) -> Result | None:
    run = visit.run
    if gate := Gate.objects.filter(step=visit.step).first():
        return Result("failed", f"{gate.decided_by} requested changes.", detail=gate.note)
    if not run.approved_sha:
        raise Problem("no_signoff", "Nobody has signed off. Put a `signoff` gate before the merge.")
    if run.approved_sha != run.head_sha:
        return Result("changed", f"{run.head_sha[:8]} is not the commit that was signed off.")
    return None


def _follow_the_queue(visit: Visit, pull: PullRequest, standing: Standing) -> Result | None:
    since = visit.waiting_since(_HANDED_OVER)
    if standing.is_queued and standing.has_objection:
        visit.forge.withdraw(pull)
    standing = _standing_of(visit, pull, fresh=not standing.is_queued)
    if standing.state == "merged":
        return _adopt(visit, pull, standing)
    if standing.has_objection and not standing.is_queued:
        _await_approvals(visit.run, standing)
    if standing.head_sha != pull.head_sha:
        raise Moved
    if not standing.is_queued and standing.queue_failures:
        return failure_of(visit, list(standing.queue_failures), "The merge queue's checks failed")
    if standing.is_queued or timezone.now() < since + _QUEUE_SHOWS_IT_WITHIN:
        raise Waiting("In the forge's merge queue.")
    raise Obstructed("left_the_queue", "It was taken out of the merge queue. Retry to rejoin it.")


def _adopt(visit: Visit, pull: PullRequest, standing: Standing) -> Result | None:
    adopt_merge(pull, standing, run_id=visit.run.id, signed_sha=visit.run.approved_sha)
    return None
