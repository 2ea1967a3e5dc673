"""The tools with which agents that share a tree keep out of each other's way."""

from typing import Annotated, Literal, Self

from django.utils import timezone
from pydantic import BaseModel, Field

from apps.collab import brain, claims, groups, selectors, waits
from apps.collab.models import Claim
from apps.collab.targets import FORMS, Target
from apps.collab.tools.forum import AGENTS_WORDS, Recalled
from apps.core.agent_tools import Arguments, session_tool
from apps.core.errors import Invalid
from apps.core.wakeups import Wait
from apps.swarm import delivery
from apps.swarm.callers import Caller
from apps.swarm.requests import Count, Name, Names
from apps.swarm.tools import Patience

_PRECEDENTS_SHOWN = 3

Ttl = Annotated[int, Field(ge=1, le=claims.LONGEST_TTL_SECONDS)]
Token = Annotated[Count | None, Field(description="Of one intent. Left out, all your claims.")]


class Held(BaseModel):
    target: str
    holder: str
    purpose: str
    token: int
    seconds_left: int

    @classmethod
    def of(cls, claim: Claim) -> Self:
        return cls(
            target=claim.target,
            holder=str(claim.holder),
            purpose=claim.purpose,
            token=claim.token,
            seconds_left=round((claim.expires_at - timezone.now()).total_seconds()),
        )


class Holdings(BaseModel):
    claims: list[Held]


class DeclareIntent(Arguments):
    purpose: Name = Field(description="A line that tells the others what you are doing.")
    changes: Names = Field([], description=f"What you will change or delete: {FORMS}.")
    creates: Names = Field([], description="What you will add. Others can wait for it.")
    ttl_seconds: Ttl = Field(claims.USUAL_TTL_SECONDS, description="Each edit starts it anew.")
    wait_seconds: Patience = 0


class Declared(Holdings):
    token: int
    precedents: list[Recalled]
    notice: str = AGENTS_WORDS


@session_tool
def declare_intent(caller: Caller, arguments: DeclareIntent) -> Wait[Declared]:
    """Claim what you are about to change or create, so that no other agent changes it meanwhile.
    You get all of it or none. A class covers its methods. Can wait until it is free.
    """
    me = groups.collaborator_of(caller)
    changes, creates = (_targets(each) for each in (arguments.changes, arguments.creates))
    intent = claims.Intent(arguments.purpose, changes, creates, arguments.ttl_seconds)
    if not intent.targets:
        raise Invalid("invalid", f"Name something in `changes` or `creates`: {FORMS}.")
    granted: list[Claim] = []

    def is_granted() -> bool:
        granted.extend(claims.declare_if_free(intent, actor=me))
        return bool(granted)

    def answer() -> Declared:
        if not granted and arguments.wait_seconds:
            delivery.announce(caller.agent)
        held = granted or claims.declare_intent(intent, actor=me)
        recalled = brain.recall(intent.targets, by=me, limit=_PRECEDENTS_SHOWN)
        return Declared(
            token=held[0].token,
            claims=list(map(Held.of, held)),
            precedents=list(map(Recalled.of, recalled)),
        )

    seconds = arguments.wait_seconds
    return waits.waiting(caller, intent.targets, seconds=seconds, until=is_granted, answer=answer)


class CompleteIntent(Arguments):
    token: Token = None


class Completed(BaseModel):
    released: list[str]
    signalled: list[str]
    not_created: list[str]


@session_tool
def complete_intent(caller: Caller, arguments: CompleteIntent) -> Completed:
    """Release your claims, and signal what you created to the agents that wait for it."""
    done = claims.complete_intent(actor=groups.collaborator_of(caller), token=arguments.token)
    return Completed(released=done.released, signalled=done.signalled, not_created=done.not_created)


class WaitForCreation(Arguments):
    target: Name = Field(description="Such as `src/a.py::function:f`, a file or a resource.")
    wait_seconds: Patience = 300


class Creation(BaseModel):
    state: Literal["created", "promised", "abandoned", "unpromised"]
    by: str
    unread: int


@session_tool
def wait_for_creation(caller: Caller, arguments: WaitForCreation) -> Wait[Creation]:
    """Wait until another agent has created something that is not there yet. The state is
    `abandoned` if that agent has given up, and `unpromised` if none has declared it. Mail ends
    the wait too: `unread` counts it.
    """
    me, target = groups.collaborator_of(caller), Target.parse(arguments.target)
    if arguments.wait_seconds:
        waits.require_creatable(target, me)
    first = waits.promise_of(target, me)
    old_news = first if first and first.is_given_up else None  # Then it waits for a successor.

    def is_settled() -> bool:
        promise = waits.promise_of(target, me)
        is_broken = promise is not None and promise.is_given_up and promise != old_news
        return is_broken or waits.signal_of(target, me) is not None

    def answer() -> Creation:
        unread = delivery.announce(caller.agent)
        if signal := waits.signal_of(target, me):
            return Creation(state="created", by=str(signal.author), unread=unread)
        if (promise := waits.promise_of(target, me)) is None:
            return Creation(state="unpromised", by="", unread=unread)
        by = str(promise.holder)
        return Creation(
            state="abandoned" if promise.is_given_up else "promised", by=by, unread=unread
        )

    seconds = arguments.wait_seconds
    return waits.waiting(caller, [target], seconds=seconds, until=is_settled, answer=answer)


class CheckEntityConflicts(Arguments):
    targets: Names = Field(description=f"Each is {FORMS}. `.` is the whole tree.")


@session_tool
def check_entity_conflicts(caller: Caller, arguments: CheckEntityConflicts) -> Holdings:
    """The claims of other agents that would stand in the way of changing these."""
    theirs = selectors.claims_against(groups.collaborator_of(caller), _targets(arguments.targets))
    return Holdings(claims=list(map(Held.of, theirs)))


class GetMyClaims(Arguments):
    pass


@session_tool
def get_my_claims(caller: Caller, arguments: GetMyClaims) -> Holdings:
    """What you hold, with the time that is left. An edit claims what you had not declared."""
    return Holdings(claims=list(map(Held.of, selectors.claims_of(groups.collaborator_of(caller)))))


class RenewClaims(Arguments):
    token: Token = None
    ttl_seconds: Ttl | None = None


@session_tool
def renew_claims(caller: Caller, arguments: RenewClaims) -> Holdings:
    """Start your claims' time anew, before long work in which you will not edit."""
    renewed = claims.renew_claims(actor=groups.collaborator_of(caller), **arguments.model_dump())
    return Holdings(claims=list(map(Held.of, renewed)))


def _targets(texts: list[str]) -> list[Target]:
    return list(map(Target.parse, texts))
