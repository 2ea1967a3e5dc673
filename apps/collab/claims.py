"""Taking, keeping and giving up claims. All of it happens under the group's lock."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import DurationField, ExpressionWrapper, F, QuerySet
from django.utils import timezone

from apps.audit import services as audit
from apps.collab import groups, selectors
from apps.collab.models import Claim, Collaborator, Edit, Mode, Signal
from apps.collab.targets import WHOLE_TREE, Target
from apps.core.errors import Refusal
from apps.core.text import digest, one_line
from apps.core.unit import unit_of_work
from apps.core.wakeups import wake
from apps.sessions.services import redact

USUAL_TTL_SECONDS, LONGEST_TTL_SECONDS = 300, 3600
MAX_CLAIMS = 500

_TTL = ExpressionWrapper(F("ttl_seconds") * timedelta(seconds=1), DurationField())


class Claimed(Refusal):
    def __init__(self, claims: Sequence[Claim]) -> None:
        held = " ".join(map(_described, claims[:5]))
        advice = "Work on something else, or wait with `declare_intent` and `wait_seconds`."
        super().__init__("claimed", f"{held} {advice}")


def _described(claim: Claim) -> str:
    left = round((claim.expires_at - timezone.now()).total_seconds())
    return f"`{claim.holder}` holds {claim} for up to {left} s more."


@dataclass(frozen=True)
class Intent:
    purpose: str
    changes: Sequence[Target] = ()
    creates: Sequence[Target] = ()
    ttl_seconds: int = USUAL_TTL_SECONDS

    @property
    def targets(self) -> list[Target]:
        return list(dict.fromkeys([*self.changes, *self.creates]))


@dataclass(frozen=True)
class Completion:
    released: list[str]
    signalled: list[str]
    not_created: list[str]


@unit_of_work
def declare_intent(intent: Intent, *, actor: Collaborator) -> list[Claim]:
    """Claim all of the intent's targets, or none."""
    groups.enter(actor)
    return grant(intent, to=actor)


@unit_of_work
def declare_if_free(intent: Intent, *, actor: Collaborator) -> list[Claim]:
    """For an agent that waits, whose every look is no refusal."""
    groups.enter(actor)
    return [] if selectors.claims_against(actor, intent.targets) else grant(intent, to=actor)


def grant(intent: Intent, *, to: Collaborator) -> list[Claim]:
    """A claim that the agent has already goes on under the new token, so a repeat is harmless."""
    if theirs := selectors.claims_against(to, intent.targets):
        raise Claimed(theirs)
    mine = {claim.on: claim for claim in selectors.claims_of(to)}
    if len(mine.keys() | intent.targets) > MAX_CLAIMS:
        advice = "Call `complete_intent`, or claim whole files."
        raise Refusal("too_many_claims", f"An agent holds at most {MAX_CLAIMS} claims. {advice}")

    group = groups.lock_group(to.collaboration_id)
    group.last_token += 1
    group.save(update_fields=["last_token"])
    purpose, claims = one_line(redact(intent.purpose)), []
    for target in intent.targets:
        claim = mine.get(target) or Claim(collaboration=group, holder=to, target=str(target))
        claim.purpose, claim.token, claim.ttl_seconds = (
            purpose,
            group.last_token,
            intent.ttl_seconds,
        )
        claim.creates |= target in intent.creates
        claim.expires_at = timezone.now() + timedelta(seconds=intent.ttl_seconds)
        claim.save()
        claims.append(claim)
    targets = [digest(claim.target) for claim in claims]
    audit.append(
        to, "claim.granted", collaboration=group.id, token=group.last_token, targets=targets
    )
    wake(group.id)
    return claims


@unit_of_work
def renew_claims(*, actor: Collaborator, token: int | None, ttl_seconds: int | None) -> list[Claim]:
    groups.enter(actor)
    claims = _held_under(token, actor)
    if ttl_seconds:
        claims.update(ttl_seconds=ttl_seconds)
    renew(claims)
    return list(claims)


def renew(claims: QuerySet[Claim]) -> None:
    claims.update(expires_at=timezone.now() + _TTL)


@unit_of_work
def keep_while_waiting(*, actor: Collaborator) -> None:
    groups.enter(actor)
    renew(selectors.claims_of(actor))


@unit_of_work
def complete_intent(*, actor: Collaborator, token: int | None = None) -> Completion:
    """Release an intent's claims, or all of the agent's, and signal what was created under them."""
    groups.enter(actor)
    if token and actor.claims.filter(token=token, ending=Claim.Ending.COMPLETED).exists():
        return Completion([], [], [])
    claims = _held_under(token, actor)
    if not token:  # What it made under a claim that has since run out is still made.
        claims = actor.claims.filter(ending__in=Claim.UNFINISHED)
    return complete(list(claims), of=actor)


def _held_under(token: int | None, me: Collaborator) -> QuerySet[Claim]:
    claims = selectors.claims_of(me)
    if token and not (claims := claims.filter(token=token)).exists():
        raise Refusal(
            "stale_claim",
            f"You hold nothing under the token {token}: it has run out, or a later intent took "
            "its place. `get_my_claims` lists what you hold. Declare again what you need.",
        )
    return claims


def complete(claims: Collection[Claim], *, of: Collaborator) -> Completion:
    made = _made_under(claims, of)
    known = set(of.collaboration.signals.values_list("target", flat=True))
    Signal.objects.bulk_create(
        Signal(collaboration=of.collaboration, author=of, target=str(target))
        for target in made
        if str(target) not in known
    )
    end(claims, Claim.Ending.COMPLETED, of=of)
    addresses = {target.address for target in made}
    unmade = [each.target for each in claims if each.creates and each.on.address not in addresses]
    return Completion([each.target for each in claims], list(map(str, made)), unmade)


def _made_under(claims: Collection[Claim], me: Collaborator) -> list[Target]:
    """What its edits are seen to have made. Where no tool could see, its own word is taken."""
    seen: list[Target] = []
    for created, removed in me.edits.order_by("created_at").values_list("created", "removed"):
        gone = list(map(Target.parse, removed))
        seen = [target for target in seen if not any(each.covers(target) for each in gone)]
        seen += map(Target.parse, created)
    unseen = Edit.objects.filter(collaboration=me.collaboration_id).exclude(means=Edit.Means.TOOL)
    opaque = {*unseen.values_list("path", flat=True), *(c.on.path for c in claims if c.opened)}
    made = [target for target in seen if any(claim.on.overlaps(target) for claim in claims)]
    for promised in (claim.on for claim in claims if claim.creates):
        if promised.resource or promised.path in opaque or any(map(promised.covers, made)):
            made.append(promised)
    return list(dict.fromkeys(made))


def end(claims: Iterable[Claim], ending: Claim.Ending, *, of: Collaborator) -> None:
    if not (ended := list(claims)):
        return
    rows = Claim.objects.filter(id__in=[claim.id for claim in ended])
    rows.filter(ended_at=None).update(ended_at=timezone.now())
    rows.update(ending=ending)
    if any(claim.on == WHOLE_TREE for claim in ended):
        Collaborator.objects.filter(id=of.id, mode=Mode.SOLO).update(mode=Mode.COLLABORATIVE)
    tokens = sorted({claim.token for claim in ended})
    audit.append(of, f"claim.{ending}", collaboration=of.collaboration_id, tokens=tokens)
    wake(of.collaboration_id)
