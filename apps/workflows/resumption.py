"""A run that a cap stopped goes on by itself once that cap is raised, or its period is over."""

from dataclasses import replace
from functools import cache

from django.db.models import F, QuerySet
from django.utils import timezone

from apps.audit import services as audit
from apps.core import events
from apps.core.actors import SYSTEM
from apps.core.locks import lock_until_commit
from apps.core.unit import unit_of_work
from apps.profiles.caps import allowances_of, why_spent
from apps.profiles.events import CapsChanged
from apps.profiles.selectors import access_for
from apps.sessions.launching import spender_of
from apps.sessions.models import Session, State
from apps.workflows import gates
from apps.workflows.models import Gate, Status, Step
from apps.workflows.position import run_lock


def stopped_sessions() -> QuerySet[Session]:
    """Those that ran out of budget, and whose runs have waited at an escalation since."""
    just_before_the_gate = Step.objects.filter(
        run__status=Status.ESCALATED,
        run__steps__ended_at=None,
        run__steps__kind="escalation",
        run__steps__came_from=F("number"),
    )
    return Session.objects.filter(
        state=State.OUT_OF_BUDGET, origin__in=just_before_the_gate.values("id")
    )


@events.on(CapsChanged)
def _resume_on_news(event: CapsChanged) -> None:
    resume_runs()


def resume_runs() -> None:
    allowances = cache(allowances_of)
    for session in stopped_sessions().select_related("budget", "routing").order_by("created_at"):
        spender = spender_of(session)
        as_it_is_now = access_for(session.routing.arm) if session.routing else None
        if spender is None or as_it_is_now is None:
            continue
        if not why_spent(replace(spender, access=as_it_is_now), allowances(session.project_id)):
            _resume(session)


@unit_of_work
def _resume(session: Session) -> None:
    step = Step.objects.get(id=session.origin)
    lock_until_commit(run_lock(step.run_id))
    asking = gates.open_gates(step.run).filter(step__came_from=step.number)
    if not (stopped_sessions().filter(id=session.id).exists() and (gate := asking.first())):
        return  # A person, or another worker, came first.
    gate.decision, gate.decided_at = Gate.Decision.RETRIED, timezone.now()
    gate.save()
    audit.append(SYSTEM, "gate.resumed", run=step.run_id, gate=gate.id, session=session.id)
    gates.send_on(step.run)
