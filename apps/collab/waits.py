"""Waiting for a claim or a creation, and noticing when such waits go round in a circle."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import TypeVar

from django.utils import timezone

from apps.audit import services as audit
from apps.collab import claims, groups, selectors
from apps.collab.models import Claim, Collaborator, Signal
from apps.collab.targets import Target
from apps.core.errors import Refusal
from apps.core.unit import unit
from apps.core.wakeups import LOOK_ANYWAY_SECONDS, Wait
from apps.swarm import mailbox
from apps.swarm.callers import Caller
from apps.swarm.waiting import long_poll, news_for

T = TypeVar("T")

_A_WAIT_LASTS = timedelta(seconds=2 * LOOK_ANYWAY_SECONDS)
"""A waiter looks more often than this, so one that has hung up soon stops counting."""


def waiting(
    caller: Caller,
    targets: Sequence[Target],
    *,
    seconds: int,
    until: Callable[[], bool],
    answer: Callable[[], T],
) -> Wait[T]:
    """A long poll, in which the waiter's own claims do not run out. Mail cuts it short."""
    me, cycle = groups.collaborator_of(caller), list[Collaborator]()

    def is_over() -> bool:
        if until() or news_for(caller).exists():
            return True
        cycle.extend(_go_on_waiting(me, targets))
        return bool(cycle)

    def conclude() -> T:
        if seconds:
            _note_wait(me, [])
        if cycle:
            advice = "Call `complete_intent` to let the others go on, and then wait again."
            raise Refusal("deadlock", f"{_circle(cycle)} {advice}")
        return answer()

    group = [me.collaboration_id]
    return long_poll(caller, on=group, seconds=seconds, until=is_over, answer=conclude)


def signal_of(target: Target, me: Collaborator) -> Signal | None:
    """Nobody saw what a harness's own tool put in a file, so its signal answers for all in it."""
    answering = [target.address]
    if target.entity and me.collaboration.claims.filter(opened=True, target=target.path).exists():
        answering.append(Target(target.path).address)
    signals = me.collaboration.signals.select_related("author__agent")
    return next((s for s in signals if Target.parse(s.target).address in answering), None)


def require_creatable(target: Target, me: Collaborator) -> None:
    in_the_way = [claim for claim in selectors.claims_of(me) if claim.on.overlaps(target)]
    if in_the_way and not signal_of(target, me):
        advice = "Call `complete_intent`, and then wait."
        raise Refusal("deadlock", f"Nobody can create it while you hold {in_the_way[0]}. {advice}")


def promise_of(target: Target, me: Collaborator) -> Claim | None:
    """The latest claim under which another agent meant to create the target."""
    promises = me.collaboration.claims.filter(creates=True).exclude(holder=me).order_by("-token")
    return next((claim for claim in promises if claim.on.covers(target)), None)


@unit()
def _go_on_waiting(me: Collaborator, targets: Sequence[Target]) -> list[Collaborator]:
    """Returns the cycle that this wait would close. Then it is the one wait that gives way."""
    groups.enter(me)
    claims.renew(selectors.claims_of(me))
    cycle = _cycle_through(me, targets)
    _note_wait(me, [] if cycle else targets)
    if cycle:
        sessions = [each.session_id for each in cycle]
        audit.append(me, "claim.deadlocked", collaboration=me.collaboration_id, sessions=sessions)
        lead = selectors.at_work_in(me.collaboration_id).filter(session=me.collaboration.lead_id)
        for other in lead.exclude(id__in=[each.id for each in cycle]):
            mailbox.notify(other.agent, f"{_circle(cycle)} `{me}` has been told to give way.")
    return cycle


def _note_wait(me: Collaborator, targets: Sequence[Target]) -> None:
    until = timezone.now() + _A_WAIT_LASTS if targets else None
    Collaborator.objects.filter(id=me.id).update(awaits=list(map(str, targets)), awaits_until=until)


def _cycle_through(me: Collaborator, targets: Sequence[Target]) -> list[Collaborator]:
    held = list(selectors.claims_in_force(me.collaboration_id))
    waiters = selectors.peers_of(me).filter(awaits_until__gt=timezone.now())
    wanted = {each: [Target.parse(text) for text in each.awaits] for each in waiters}
    wanted[me] = list(targets)
    paths, seen = [[me]], {me}
    for path in paths:
        wants = wanted.get(path[-1], [])
        for holder in (claim.holder for claim in held if any(map(claim.on.overlaps, wants))):
            if holder == me and len(path) > 1:
                return path
            if holder not in seen:
                seen.add(holder)
                paths.append([*path, holder])
    return []


def _circle(cycle: Sequence[Collaborator]) -> str:
    others = ", which waits for ".join(f"`{each}`" for each in [*cycle[1:], cycle[0]])
    return f"Nobody can go on: `{cycle[0]}` waits for {others}."
