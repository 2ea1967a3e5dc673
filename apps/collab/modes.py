"""The four ways in which an agent can share a tree, and when each is granted."""

from apps.audit import services as audit
from apps.collab import claims, groups, selectors
from apps.collab.models import Claim, Collaborator, Mode
from apps.collab.targets import WHOLE_TREE, Target
from apps.core.errors import Invalid, Refusal
from apps.core.unit import unit_of_work
from apps.swarm import mailbox
from apps.swarm.selectors import swarm_mate_named


def turn_of(me: Collaborator) -> list[Target]:
    """What an agent must hold to write at all: in a pair, the turn that the two share."""
    if me.partner is None:
        return []
    return [Target(resource=f"the turn of {' and '.join(sorted([str(me), str(me.partner)]))}")]


def reviewers_for(me: Collaborator) -> list[Collaborator]:
    """Not those beneath it, who do as it says."""
    peers = selectors.peers_of(me).exclude(agent__ancestors__contains=[me.agent_id])
    return [peer for peer in peers if "review_edit" in peer.session.tools]


@unit_of_work
def request_work_mode(mode: Mode, *, actor: Collaborator, partner: str = "") -> Collaborator:
    groups.enter(actor)
    if actor.mode_is_fixed and mode != actor.mode:
        raise Refusal("mode_fixed", f"You were spawned as `{actor.mode}`, and stay so.")
    if mode == Mode.REVIEWABLE and not reviewers_for(actor):
        raise Refusal("no_reviewer", "No agent above or beside you has `review_edit`.")
    other = _partner_named(partner, actor) if mode == Mode.PAIR else None

    if (mode, other) != (actor.mode, actor.partner):
        _leave_mode(actor)
    if mode == Mode.SOLO:
        alone = claims.Intent("Work alone", [WHOLE_TREE], ttl_seconds=claims.LONGEST_TTL_SECONDS)
        claims.grant(alone, to=actor)
    if other and other.partner != actor:
        _put(other, Mode.PAIR, partner=actor)
        mailbox.notify(
            other.agent,
            f"You and `{actor}` are now a pair, and write in turns. A write takes the turn, and "
            "`complete_intent` gives it up.",
        )
    _put(actor, mode, partner=other)
    return actor


def _partner_named(name: str, me: Collaborator) -> Collaborator:
    agent = swarm_mate_named(name, seen_by=me.agent)
    if (partner := selectors.peers_of(me).filter(agent=agent).first()) is None:
        peers = ", ".join(map(str, selectors.peers_of(me))) or "nobody"
        raise Invalid("no_partner", f"Give a `partner` who is at work in your tree: {peers}.")
    if partner.mode != Mode.COLLABORATIVE and partner.partner != me:
        raise Refusal("partner_busy", f"`{partner}` is in the mode `{partner.mode}`. Name another.")
    return partner


def _leave_mode(me: Collaborator) -> None:
    kept_for_it = [WHOLE_TREE] if me.mode == Mode.SOLO else turn_of(me)
    for each in filter(None, [me, me.partner]):
        held = [claim for claim in selectors.claims_of(each) if claim.on in kept_for_it]
        claims.end(held, Claim.Ending.RELEASED, of=each)
    if me.partner:
        _put(me.partner, Mode.COLLABORATIVE)


def _put(me: Collaborator, mode: Mode, *, partner: Collaborator | None = None) -> None:
    me.mode, me.partner = mode, partner
    me.save(update_fields=["mode", "partner"])
    audit.append(me, "collaboration.mode_granted", collaboration=me.collaboration_id, mode=mode)
