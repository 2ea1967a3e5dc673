"""`pr.open`, `pr.checks` and `pr.update`."""

from datetime import timedelta

from django.utils import timezone

from apps.core.errors import Problem
from apps.core.text import clip
from apps.repos.contract import Check, Moved, Standing
from apps.repos.mirror import Conflict
from apps.repos.models import PullRequest
from apps.repos.services import publish_pull_request
from apps.workflows import governor, merge_queue
from apps.workflows.description import describe_change
from apps.workflows.language.actions import ForgeWait, RepoAction
from apps.workflows.models import Run
from apps.workflows.pushes import take_in_push
from apps.workflows.visit import Result, Visit, Waiting, handles

_LOGS_READ = 3
_MAX_LOG_CHARACTERS = 6000


@handles("pr.open")
def open_pull_request(visit: Visit, config: RepoAction) -> Result:
    run = visit.run
    _require_a_change(visit, base=run.base_sha, head=run.tip)
    identity = {"repository": run.repository, "branch": run.branch}
    pull = PullRequest.objects.filter(**identity).first() or PullRequest(
        **identity, base_branch=run.base_branch, title=run.title, head_sha=run.head_sha
    )
    pull.body = describe_change(visit)
    try:
        publish_pull_request(pull, commit=run.head_sha)
        result = Result("opened", output={"head_sha": run.head_sha, "branch": run.branch})
    except Moved:
        result = take_in_push(visit, pull) or Result("changed", f"{run.branch} moved.")
    run.pull_request = pull
    return result


@handles("pr.checks")
def await_checks(visit: Visit, config: ForgeWait) -> Result:
    run = visit.run
    pull = pull_request_of(run)
    try:
        publish_if_behind(run, pull)
    except Moved:
        return take_in_push(visit, pull) or Result("changed", f"{run.branch} moved.")
    setback = checks_setback(visit, visit.forge.standing(pull), config)
    return setback or Result("passed", output={"head_sha": run.head_sha})


@handles("pr.update")
def update_from_base(visit: Visit, config: RepoAction) -> Result:
    run, mirror = visit.run, visit.mirror
    pull = pull_request_of(run)
    forge_tests_it = visit.forge.standing(pull).has_queue
    if not forge_tests_it:
        merge_queue.take_turn(run)
    if pushed := take_in_push(visit, pull):
        return pushed
    base, current = visit.base_tip(), Result("current", output={"head_sha": run.head_sha})
    if base == run.base_sha or mirror.contains(base, run.head_sha):
        return current
    try:
        head = mirror.merge(
            run.head_sha, base, message=f"Merge {run.base_branch} into {run.branch}"
        )
    except Conflict as conflict:
        run.conflicting_base_sha = base
        return Result("conflict", f"The change conflicts with {run.base_branch} in {conflict}.")
    _require_a_change(visit, base=base, head=head)
    return current if forge_tests_it else _move_onto(visit, base=base, head=head)


def _move_onto(visit: Visit, *, base: str, head: str) -> Result:
    run = visit.run
    was_approved = run.approved_sha == run.head_sha
    same_change = visit.mirror.same_change((run.base_sha, run.head_sha), (base, head))
    run.base_sha, run.head_sha = base, head
    if was_approved and not same_change:
        return Result("changed", f"Merging {run.base_branch} in altered the change.")
    if was_approved:
        visit.record("signoff.carried", signed=run.approved_sha, head_sha=head, base_sha=base)
        run.approved_sha = head
    return Result("updated", output={"head_sha": head})


def pull_request_of(run: Run) -> PullRequest:
    if run.pull_request is None:
        raise Problem("no_pull_request", "There is no pull request. Put `pr.open` before this.")
    return run.pull_request


def publish_if_behind(run: Run, pull: PullRequest) -> None:
    if pull.head_sha != run.head_sha:
        publish_pull_request(pull, commit=run.head_sha)


def checks_setback(visit: Visit, standing: Standing, config: ForgeWait) -> Result | None:
    """None once every required check has passed on the run's head. Until they report, it waits."""
    run = visit.run
    if standing.state != "open":
        raise Waiting(f"The pull request was {standing.state}.")
    if standing.head_sha != run.head_sha:
        if pushed := take_in_push(visit, pull_request_of(run)):
            return pushed
        awaited = f"the forge to see {run.head_sha[:8]}"
    elif failed := standing.named("failed"):
        return failure_of(visit, failed, "Required checks failed")
    elif pending := standing.named("pending"):
        awaited = f"required checks: {_names(pending)}"
    else:
        return None
    if timezone.now() > visit.waiting_since(awaited) + timedelta(seconds=config.timeout_seconds):
        raise Problem(
            "checks_timed_out",
            f"Waited {config.timeout_seconds} s for {awaited}. See that they run, then retry.",
        )
    governor.release(run)
    raise Waiting(f"Waiting for {awaited}.")


def failure_of(visit: Visit, checks: list[Check], what: str) -> Result:
    pull = pull_request_of(visit.run)
    logs = (
        f"{check.name} {check.url}\n{clip(visit.forge.log(pull, check), _MAX_LOG_CHARACTERS)}"
        for check in checks[:_LOGS_READ]
    )
    return Result("failed", f"{what}: {_names(checks)}.", detail="\n\n".join(logs))


def _names(checks: list[Check]) -> str:
    return ", ".join(check.name for check in checks[:10])


def _require_a_change(visit: Visit, *, base: str, head: str) -> None:
    if visit.mirror.same_files(base, head):
        branch = visit.run.base_branch
        raise Problem(
            "no_changes", f"No changes: the files are the same as on {branch}. Cancel it."
        )
