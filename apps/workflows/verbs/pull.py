"""`pr.open`, `pr.checks`, `pr.update` and the `ci` gate."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import NoReturn

from django.utils import timezone

from apps.core.errors import Problem
from apps.core.text import clip, digest
from apps.repos.contract import Check, Moved, Standing
from apps.repos.mirror import Conflict
from apps.repos.models import PullRequest
from apps.repos.services import publish_pull_request
from apps.repos.trailers import with_trailers, without_trailers
from apps.workflows import governor, merge_queue
from apps.workflows.description import describe_change
from apps.workflows.language.actions import ForgeWait, RepoAction
from apps.workflows.language.controls import AwaitCi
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
    title = without_trailers(run.title)
    pull = PullRequest.objects.filter(**identity).first() or PullRequest(
        **identity, base_branch=run.base_branch, title=title, head_sha=run.head_sha
    )
    # A forge that writes the merge's message itself may take it from here.
    pull.body = with_trailers(describe_change(visit), run_id=run.id).rstrip()
    try:
        publish_pull_request(pull, commit=run.head_sha)
        result = Result("opened", output={"head_sha": run.head_sha, "branch": run.branch})
    except Moved:
        result = take_in_push(visit, pull) or Result("changed", f"{run.branch} moved.")
    run.pull_request = pull
    return result


@handles("pr.checks")
def await_checks(visit: Visit, config: ForgeWait) -> Result:
    pull = pull_request_of(visit.run)
    if moved := _publish(visit, pull):
        return moved
    standing = visit.forge.standing(pull)
    if setback := checks_setback(visit, standing, config):
        return setback
    _record_checks(visit, standing.checks, "passed")
    return Result("passed", output={"head_sha": visit.run.head_sha})


@handles("ci")
def await_ci(visit: Visit, config: AwaitCi) -> Result:
    run, pull = visit.run, pull_request_of(visit.run)
    if moved := _publish(visit, pull):
        return moved
    visit.forge.watch_checks(pull)
    # What is on record costs no call. Only when that is a pass is the forge asked again.
    for fresh in (False, True):
        standing = visit.forge.standing(pull, fresh=fresh)
        news = _news_of(visit, standing, _gating(standing, config.checks), "checks")
        news = news or _stragglers(visit, standing, config)
        if isinstance(news, Result):
            return replace(news, output={"head_sha": run.head_sha})
        if news and timezone.now() >= visit.step.created_at + config.timeout:
            return visit.timed_out(news)
        if news:
            _wait_for(run, news)
    _record_checks(visit, checks := _gating(standing, config.checks), "passed")
    names = _names(checks)
    return Result("passed", detail=f"Passed: {names}.", output={"head_sha": run.head_sha})


def _gating(standing: Standing, names: list[str]) -> list[Check]:
    """The required checks and the named ones. With none of either, all that have reported."""
    reported = {check.name: check for check in standing.reported or ()}
    required = {check.name for check in standing.checks}
    named = [reported.get(name, Check(name, "pending")) for name in names if name not in required]
    return [*standing.checks, *named] or list(reported.values())


def _stragglers(visit: Visit, standing: Standing, config: AwaitCi) -> str:
    """Unless someone has said which checks there are, the last to pass may not be the last."""
    if standing.checks or config.checks:
        return ""
    if not standing.reported:
        return "a first check to report"
    since = visit.waiting_since(f"checks after {digest(repr(standing.reported))}")
    is_quiet = timezone.now() >= since + timedelta(seconds=config.settle_seconds)
    return "" if is_quiet else "any further checks"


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
    message = with_trailers(f"Merge {run.base_branch} into {run.branch}", run_id=run.id)
    try:
        head = mirror.merge(run.head_sha, base, message=message)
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


def _publish(visit: Visit, pull: PullRequest) -> Result | None:
    try:
        publish_if_behind(visit.run, pull)
    except Moved:
        return take_in_push(visit, pull) or Result("changed", f"{visit.run.branch} moved.")
    return None


def checks_setback(visit: Visit, standing: Standing, config: ForgeWait) -> Result | None:
    """None once every required check has passed on the run's head. Until they report, it waits."""
    news = _news_of(visit, standing, standing.checks, "required checks")
    if not isinstance(news, str):
        return news
    if timezone.now() <= visit.waiting_since(news) + timedelta(seconds=config.timeout_seconds):
        _wait_for(visit.run, news)
    raise Problem(
        "checks_timed_out",
        f"Waited {config.timeout_seconds} s for {news}. See that they run, then retry.",
    )


def _news_of(
    visit: Visit, standing: Standing, checks: Sequence[Check], noun: str
) -> Result | str | None:
    """A setback; or what is still awaited; or None, if these all passed on the run's head."""
    run = visit.run
    if standing.state != "open":
        raise Waiting(f"The pull request was {standing.state}.")
    if standing.head_sha != run.head_sha:
        return take_in_push(visit, pull_request_of(run)) or f"the forge to see {run.head_sha[:8]}"
    if failed := [check for check in checks if check.state == "failed"]:
        _record_checks(visit, failed, "failed")
        return failure_of(visit, failed, f"{noun.capitalize()} failed")
    pending = [check for check in checks if check.state == "pending"]
    return f"{noun}: {_names(pending)}" if pending else None


def _record_checks(visit: Visit, checks: Sequence[Check], outcome: str) -> None:
    if names := [check.name for check in checks]:
        visit.record("checks.ended", head_sha=visit.run.head_sha, outcome=outcome, checks=names)


def _wait_for(run: Run, awaited: str) -> NoReturn:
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
