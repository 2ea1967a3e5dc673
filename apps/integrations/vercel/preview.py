"""The `preview` gate: wait for Vercel to deploy the run's head."""

from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.core.cache import cache
from django.utils import timezone
from redis import RedisError

from apps.core import events
from apps.core.errors import Problem, Unavailable
from apps.core.unit import unit
from apps.integrations.models import Source
from apps.integrations.vercel.client import Deployment, State, VercelClient
from apps.workflows import governor
from apps.workflows.events import RunCanAdvance
from apps.workflows.language.controls import Preview
from apps.workflows.language.signatures import BLOCKED
from apps.workflows.models import Step
from apps.workflows.visit import Result, Visit, Waiting, handles


@handles("preview")
def wait_for_preview(visit: Visit, config: Preview) -> Result | None:
    run, commit = visit.run, visit.run.head_sha
    projects = _projects(visit, config)
    if run.pull_request is None or run.pull_request.head_sha != commit:
        raise Problem("not_pushed", "The commit is not pushed. Put `pr.open` before the preview.")
    governor.release(run)
    is_late = timezone.now() - visit.step.created_at > timedelta(seconds=config.timeout_seconds)
    if not (_is_time_to_ask(visit.step.id) or is_late):
        return None
    try:
        result = _verdict({each: _latest(each, commit) for each in projects}, commit)
    except Unavailable as outage:
        if is_late:
            return Result(BLOCKED, outage.message)
        raise
    if result is None and not is_late:
        raise Waiting(f"Waiting for Vercel to deploy {commit[:8]}.")
    return result or Result(
        BLOCKED,
        f"Vercel has not deployed {commit[:8]} in {config.timeout_seconds} s. "
        "Check that it builds this repository's branches, then retry.",
    )


def wake(commit: str) -> int:
    """Have each gate that waits for the commit ask now. Returns how many there are."""
    steps = Step.objects.filter(kind="preview", ended_at=None, run__head_sha=commit)
    for step in steps:
        with suppress(RedisError):
            cache.delete(_asked(step.id))
        with unit():
            events.publish(RunCanAdvance(step.run_id))
    return len(steps)


def _asked(step_id: UUID) -> str:
    return f"preview:{step_id}"


def _is_time_to_ask(step_id: UUID) -> bool:
    with suppress(RedisError):
        return cache.add(_asked(step_id), True, max(settings.RENSEI_POLL_SECONDS, 1))
    return False


def _projects(visit: Visit, config: Preview) -> list[Source]:
    environment = visit.run.environment
    bound = Source.objects.filter(connection__service="vercel", bindings__environment=environment)
    if projects := [each for each in bound.order_by("name") if config.project in ("", each.name)]:
        return projects
    wanted = f"Vercel project {config.project}".strip()
    raise Problem("not_bound", f"No {wanted} is bound to {environment}. Bind one, then retry.")


def _latest(project: Source, commit: str) -> Deployment | None:
    found = VercelClient(project.connection).deployments(project.key, sha=commit)
    return next((each for each in found if each.commit == commit), None)


def _verdict(latest: dict[Source, Deployment | None], commit: str) -> Result | None:
    ended = {project: each for project, each in latest.items() if each and each.has_ended}
    for project, each in ended.items():
        if each.state == State.ERROR:
            log = VercelClient(project.connection).log(each)
            return Result("failed", f"Vercel could not build {project} at {commit[:8]}.", log)
    if len(ended) < len(latest):
        return None
    # Vercel cancels the builds of those projects in a repository that a commit leaves alone.
    built = {project: each for project, each in ended.items() if each.state != State.CANCELED}
    for project, each in (built or ended).items():
        if each.state != State.READY or not each.url:
            how = "without an address" if each.state == State.READY else each.state.lower()
            return Result(BLOCKED, f"{project}'s deployment is {how}. Redeploy it, then retry.")
    first = next(iter(built.values()))
    return Result("ready", output={"preview_url": first.url, "head_sha": commit})
