"""`pr.open`, `pr.update` and `pr.merge`. Only a commit that was signed off is ever merged."""

from apps.core.errors import Problem
from apps.core.unit import unit
from apps.profiles.models import WorkType
from apps.repos.contract import Moved
from apps.repos.mirror import Conflict
from apps.repos.models import PullRequest
from apps.repos.services import merge_pull_request, publish_pull_request
from apps.workflows import merge_queue
from apps.workflows.briefing import latest_summary
from apps.workflows.language.signatures import RepoAction
from apps.workflows.models import Run
from apps.workflows.visit import Result, Visit, handles


@handles("pr.open")
def open_pull_request(visit: Visit, config: RepoAction) -> Result:
    run = visit.run
    _require_a_change(visit, base=run.base_sha, head=run.tip)
    identity = {"repository": run.repository, "branch": run.branch}
    pull = PullRequest.objects.filter(**identity).first() or PullRequest(
        **identity, base_branch=run.base_branch, title=run.title, head_sha=run.head_sha
    )
    pull.body = _description(visit)
    run.pull_request = pull
    try:
        publish_pull_request(pull, commit=run.head_sha)
    except Moved:
        return _take_in_push(visit, pull) or Result("changed", f"{run.branch} moved.")
    return Result("opened", output={"head_sha": run.head_sha, "branch": run.branch})


@handles("pr.update")
def update_from_base(visit: Visit, config: RepoAction) -> Result | None:
    run, mirror = visit.run, visit.mirror
    pull = _pull_request_of(run)
    if not merge_queue.take_turn(run):
        return None
    if pushed := _take_in_push(visit, pull):
        return pushed
    base = visit.base_tip()
    if base == run.base_sha or mirror.contains(base, run.head_sha):
        return Result("current", output={"head_sha": run.head_sha})

    try:
        head = mirror.merge(
            run.head_sha, base, message=f"Merge {run.base_branch} into {run.branch}"
        )
    except Conflict as conflict:
        run.conflicting_base_sha = base
        return Result("conflict", f"The change conflicts with {run.base_branch} in {conflict}.")
    _require_a_change(visit, base=base, head=head)
    was_approved = run.approved_sha == run.head_sha
    same_change = mirror.same_change((run.base_sha, run.head_sha), (base, head))
    run.base_sha, run.head_sha = base, head
    if was_approved and not same_change:
        return Result("changed", f"Merging {run.base_branch} in altered the change.")
    if was_approved:
        visit.record("signoff.carried", signed=run.approved_sha, head_sha=head, base_sha=base)
        run.approved_sha = head
    return Result("updated", output={"head_sha": head})


@handles("pr.merge")
def merge(visit: Visit, config: RepoAction) -> Result | None:
    run = visit.run
    pull = _pull_request_of(run)
    if not run.approved_sha:
        raise Problem("no_signoff", "Nobody has signed off. Put a `signoff` gate before the merge.")
    if run.approved_sha != run.head_sha:
        return Result("changed", f"{run.head_sha[:8]} is not the commit that was signed off.")
    if not merge_queue.take_turn(run):
        return None
    message = f"Merge {run.branch}\n\n{run.title}\n\nRensei-Run: {run.id}\n"
    try:
        if pull.head_sha != run.head_sha:
            publish_pull_request(pull, commit=run.head_sha)
        merge_sha = merge_pull_request(pull, base_sha=run.base_sha, message=message, run_id=run.id)
    except Moved:
        return _take_in_push(visit, pull) or Result("moved", f"{run.base_branch} moved.")
    with unit():
        merge_queue.leave(run)
    return Result("merged", output={"merge_sha": merge_sha})


def _pull_request_of(run: Run) -> PullRequest:
    if run.pull_request is None:
        raise Problem("no_pull_request", "There is no pull request. Put `pr.open` before this.")
    return run.pull_request


def _require_a_change(visit: Visit, *, base: str, head: str) -> None:
    if visit.mirror.same_files(base, head):
        branch = visit.run.base_branch
        raise Problem(
            "no_changes", f"No changes: the files are the same as on {branch}. Cancel it."
        )


def _take_in_push(visit: Visit, pull: PullRequest) -> Result | None:
    """If someone else pushed to the branch, their commits join the work, which is checked again."""
    run, mirror = visit.run, visit.mirror
    pushed = visit.forge.fetch(run.repository, run.branch)
    if pushed is None:  # Someone deleted the branch.
        publish_pull_request(pull, commit=pull.head_sha)
    if pushed in (None, pull.head_sha, run.head_sha):
        return None
    assert pushed is not None
    head = pushed
    if run.head_sha != pull.head_sha and not mirror.contains(pushed, run.head_sha):
        try:
            head = mirror.merge(
                run.head_sha, pushed, message=f"Merge what was pushed to {run.branch}"
            )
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


def _description(visit: Visit) -> str:
    review = latest_summary(visit.history, WorkType.QA)
    parts = [
        latest_summary(visit.history, WorkType.DEVELOPMENT),
        review and f"## Review\n\n{review}",
        f"Ticket #{visit.run.ticket.number}. Sign off at {visit.run.url}",
    ]
    return "\n\n".join(filter(None, parts))
