"""Commits that someone else pushed to a run's branch join the work, which is checked again."""

from apps.core.errors import Problem
from apps.repos.mirror import Conflict
from apps.repos.models import PullRequest
from apps.repos.services import publish_pull_request
from apps.repos.trailers import with_trailers
from apps.workflows.visit import Result, Visit, Waiting


def take_in_push(visit: Visit, pull: PullRequest) -> Result | None:
    run, mirror = visit.run, visit.mirror
    pushed = visit.forge.fetch(run.repository, run.branch)
    if pushed is None:  # Someone deleted the branch, perhaps as they merged it.
        if (state := visit.forge.standing(pull, fresh=True).state) != "open":
            raise Waiting(f"The pull request was {state}.")
        publish_pull_request(pull, commit=pull.head_sha)
    if pushed in (None, pull.head_sha, run.head_sha):
        return None
    assert pushed is not None
    head = pushed
    if run.head_sha != pull.head_sha and not mirror.contains(pushed, run.head_sha):
        message = with_trailers(f"Merge what was pushed to {run.branch}", run_id=run.id)
        try:
            head = mirror.merge(run.head_sha, pushed, message=message)
        except Conflict as conflict:
            raise Problem(
                "push_conflicts",
                f"What was pushed to {run.branch} conflicts with the agents' newer work in "
                f"{conflict}. Reset the branch to {pull.head_sha[:12]}, then retry.",
            ) from None
    run.base_sha = mirror.fork_point(visit.base_tip(), head)
    run.head_sha, pull.head_sha = head, pushed
    visit.record("pull_request.pushed_to", pull_request=pull.id, head_sha=pushed)
    return Result("changed", f"Someone pushed {pushed[:8]} to {run.branch}.")
