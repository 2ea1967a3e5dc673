"""From a firing to its run, or to the reason why it has none."""

import logging
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from apps.audit import services as audit
from apps.core import events
from apps.core.actors import SYSTEM
from apps.core.errors import Problem, Unavailable
from apps.core.locks import lock
from apps.core.text import one_line
from apps.core.unit import unit
from apps.orgs.access import Person
from apps.repos.git import GitError
from apps.sessions.services import redact
from apps.workflows.engine import OUR_DOWNTIME
from apps.workflows.intake import Order, Vetted, begin_run, lock_intake, vet
from apps.workflows.language.grammar import Cron
from apps.workflows.language.graph import Start
from apps.workflows.models import Deployment, Firing
from apps.workflows.selectors import deployer_of
from apps.workflows.triggers.filters import passes_filter
from apps.workflows.triggers.firings import TriggerFired

MAX_DEPTH = 5
MAX_DESCENDANTS = 100
MAX_FAULTS = 5
MAX_TRIES = 300
"""At the longest backoff, about a day. Tries are counted, so our own downtime expires nothing."""
KEPT_FOR = timedelta(days=30)
_FIRST_BACKOFF, _LONGEST_BACKOFF = timedelta(seconds=2), timedelta(minutes=5)

Outcome = Firing.Outcome
logger = logging.getLogger(__name__)


class _Skipped(Exception):
    """The workflow wants no run for it."""


@events.on(TriggerFired)
def _start_on_news(event: TriggerFired) -> None:
    start_runs(event.trigger_id)


def start_runs(trigger_id: UUID) -> None:
    """Oldest first, and by one worker at a time, so that a busy trigger cannot take them all."""
    # Asked outside the lock, since a worker that finds it held leaves its firing to the holder.
    while _due(trigger_id).exists():
        with lock(f"firings:{trigger_id}", wait=False) as held:
            if not held:
                return
            if firing := _due(trigger_id).select_related("trigger__deployment").first():
                _try(firing)
    old = Firing.objects.filter(trigger=trigger_id, created_at__lt=timezone.now() - KEPT_FOR)
    old.filter(run=None, due_at=None).delete()


def _due(trigger_id: UUID) -> QuerySet[Firing]:
    due = Firing.objects.filter(trigger=trigger_id, due_at__lte=timezone.now())
    return due.order_by("created_at")


def _try(firing: Firing) -> None:
    try:
        _start(firing)
    except _Skipped as why:
        _note(firing, str(why), outcome=Outcome.SKIPPED, due_at=None)
    except OUR_DOWNTIME:
        raise
    except Problem as problem:
        may_pass = isinstance(problem, Unavailable | GitError) or problem.code == "no_repository"
        _fail(firing, problem.message, tries=MAX_TRIES if may_pass else 1)
    except Exception as error:
        logger.exception("Firing %s raised", firing.id)
        _fail(firing, f"Starting it raised {error!r}. See logs/worker.log.", tries=MAX_FAULTS)


def _fail(firing: Firing, why: str, *, tries: int) -> None:
    if (failures := firing.failures + 1) >= tries:
        _note(firing, why, failures=failures, outcome=Outcome.REFUSED, due_at=None)
    else:
        backoff = min(_FIRST_BACKOFF * 2 ** min(firing.failures, 10), _LONGEST_BACKOFF)
        _note(firing, why, failures=failures, due_at=timezone.now() + backoff)


def _note(firing: Firing, why: str, **fields: Any) -> None:
    _while_pending(firing).update(reason=one_line(redact(why), 1000), **fields)


def _while_pending(firing: Firing) -> QuerySet[Firing]:
    return Firing.objects.filter(id=firing.id, outcome=Outcome.PENDING)


def _start(firing: Firing) -> None:
    deployment, start = firing.trigger.deployment, _as_deployed(firing)
    if not passes_filter(start, firing.payload):
        raise _Skipped("Its filter is false.")
    if isinstance(start.config, Cron):
        _require_its_turn(firing, start.config)
    _require_room_in_its_line(firing)
    actor = _deployer(deployment)
    vetted = vet(_order(firing), actor=actor)
    if vetted.revision != deployment.revision:
        raise Unavailable("Another revision was deployed meanwhile.")
    _begin(firing, vetted, actor)


@unit()
def _begin(firing: Firing, vetted: Vetted, actor: Person) -> None:
    lock_intake()
    if _while_pending(firing).select_for_update().first() is None:
        return
    _require_room_in_its_line(firing)  # Again, now that no other run can be starting.
    run = begin_run(vetted, actor=actor)
    _note(firing, "", outcome=Outcome.STARTED, run=run, due_at=None)
    audit.append(SYSTEM, "trigger.fired", trigger=firing.trigger_id, firing=firing.id, run=run.id)


def _as_deployed(firing: Firing) -> Start:
    trigger, deployment = firing.trigger, firing.trigger.deployment
    if not deployment.is_active:
        message = f"{deployment.workflow} is withdrawn from {deployment.environment}."
        raise Problem("withdrawn", f"{message} Deploy it again.")
    start = deployment.revision.graph.triggers.get(trigger.name)
    if start is None or start.kind != firing.kind:
        message = f"{deployment.revision} has no {firing.kind} trigger {trigger.name}."
        raise Problem("unknown_trigger", f"{message} Deploy a revision that has.")
    return start


def _require_its_turn(firing: Firing, config: Cron) -> None:
    firings = firing.trigger.firings
    if firings.filter(created_at__gt=firing.created_at).exists():
        raise _Skipped("A later due time came before it could start, and takes its place.")
    live = firings.filter(run__isnull=False, run__ended_at=None).values_list("run", flat=True)
    if not config.allow_overlap and (run_id := live.first()):
        raise _Skipped(
            f"Its earlier run {run_id.hex[:8]} is still live. End that, or set allowOverlap."
        )


def _require_room_in_its_line(firing: Firing) -> None:
    if firing.origin_id is None:
        return
    first, advice = firing.origin_id.hex[:8], "Look for workflows that signal one another."
    if firing.depth > MAX_DEPTH:
        message = f"Runs start runs at most {MAX_DEPTH} deep, counted from run {first}."
        raise Problem("too_deep", f"{message} {advice}")
    if Firing.objects.filter(origin=firing.origin_id, run__isnull=False).count() >= MAX_DESCENDANTS:
        message = f"Run {first} has led to {MAX_DESCENDANTS} runs, which is the limit."
        raise Problem("too_many", f"{message} {advice}")


def _deployer(deployment: Deployment) -> Person:
    if deployer := deployer_of(deployment):
        return deployer
    raise Problem(
        "role_required",
        f"Its runs start as {deployment.deployed_by.user}, who deployed it and may no longer "
        "start runs in the project. Have an admin deploy it again.",
    )


def _order(firing: Firing) -> Order:
    trigger = firing.trigger
    deployment, environment = trigger.deployment, trigger.deployment.environment
    return Order(
        title="",
        project=environment.project.slug,
        environment=environment.name,
        deployed=deployment.workflow.name,
        trigger=trigger.name,
        inputs=firing.payload,
        budget_usd=deployment.budget_usd,
    )
