"""Typed posts, proposals about a target, and deciding them by quorum."""

from collections.abc import Collection
from dataclasses import dataclass

from apps.audit import services as audit
from apps.collab import brain, groups, replicas, selectors
from apps.collab.models import Collaborator, Precedent
from apps.collab.targets import FORMS, Target
from apps.collab.world import Kind, Outcome, Post, WorldModel
from apps.core.errors import Forbidden, Invalid, NotFound, Refusal
from apps.core.text import digest
from apps.core.unit import unit_of_work
from apps.sessions.services import redact
from apps.swarm import mailbox

MAX_POSTS = 300
MAX_TEXT_CHARACTERS = 2000
_PAGE_BYTES = 16_000


@dataclass(frozen=True)
class Draft:
    kind: Kind
    text: str
    target: Target | None = None
    reply_to: str = ""
    key: str = ""


@dataclass(frozen=True)
class Page:
    posts: list[Post]
    more: bool
    world: WorldModel


@unit_of_work
def post(draft: Draft, *, actor: Collaborator) -> Post:
    """A question or a proposal is also sent to the others. The rest waits until they read."""
    if draft.kind in ("question", "proposal") or draft.reply_to:
        groups.enter(actor)
    with replicas.synced(actor) as replica:
        world = replica.world
        if repeated := [p for p in world.thoughts.in_order() if draft.key and p.key == draft.key]:
            return repeated[0]
        _require_fit(draft, world)
        replica.world, made = world.post(
            str(actor),
            draft.kind,
            redact(draft.text),
            target=str(draft.target or ""),
            reply_to=draft.reply_to,
            voters=_voters_on(draft, actor, world) if draft.kind == "proposal" else (),
            key=draft.key,
        )
    audit.append(
        actor,
        "forum.posted",
        collaboration=actor.collaboration_id,
        kind=made.kind,
        text=digest(made.text),
    )
    _announce(made, actor, world)
    return made


def _require_fit(draft: Draft, world: WorldModel) -> None:
    if world.thoughts.written.value >= MAX_POSTS:
        raise Refusal("forum_full", f"A Forum holds {MAX_POSTS} posts. Act on what is there.")
    if draft.kind == "response" and not draft.reply_to:
        raise Invalid("invalid", "A response names the post that it answers, in `reply_to`.")
    if draft.reply_to and not world.thoughts.find(draft.reply_to):
        raise NotFound("post")


def _voters_on(draft: Draft, proposer: Collaborator, world: WorldModel) -> list[str]:
    if draft.target is None:
        raise Invalid("invalid", f"A proposal is about a `target`: {FORMS}.")
    for other in _about(draft.target, world.thoughts.in_order()):
        if other.kind == "decision":
            advice = "If that cannot stand, call `ask_oracle` with what is new."
            raise Refusal("bound", f"The decision {other.id} binds {other.target}. {advice}")
    for other in _about(draft.target, world.proposals()):
        advice = "Vote on that one first, with `forum_vote`."
        raise Refusal("proposal_open", f"{other.id} is about {other.target} too. {advice}")
    peers = [str(p) for p in selectors.peers_of(proposer) if "forum_vote" in p.session.tools]
    if not peers:
        raise Refusal("no_voters", "Nobody else is here to vote. Decide, or call `ask_oracle`.")
    return [str(proposer), *peers]


def _about(target: Target, posts: list[Post]) -> list[Post]:
    return [p for p in posts if p.target and Target.parse(p.target).address == target.address]


def announce_decision(text: str, target: str, *, by: Collaborator) -> None:
    """One that was made above the group. It overrules any open proposal about its target."""
    with replicas.synced(by) as replica:
        world, _ = replica.world.post(str(by), "decision", text, target=target)
        for proposal in _about(Target.parse(target), world.proposals()) if target else []:
            world = world.close(str(by), proposal.id, "overruled")
        replica.world = world


def _announce(made: Post, author: Collaborator, world: WorldModel) -> None:
    about = f" about {made.target}" if made.target else ""
    said = f"My {made.kind}{about}, {made.id} in the Forum:\n\n{made.text}"
    answered = world.thoughts.find(made.reply_to)
    for peer in selectors.peers_of(author):
        if str(peer) in made.voters:
            mailbox.notify(peer.agent, f"{said}\n\nVote with `forum_vote`.", sender=author.agent)
        elif (answered and answered.author == str(peer)) or (
            made.kind == "question" and "forum_post" in peer.session.tools
        ):
            mailbox.notify(peer.agent, said, sender=author.agent)


@unit_of_work
def vote(proposal_id: str, *, actor: Collaborator, in_favour: bool) -> Outcome | None:
    """A vote can be changed until the proposal is decided."""
    groups.enter(actor)
    with replicas.synced(actor) as replica:
        proposal = replica.world.thoughts.find(proposal_id)
        if proposal is None or proposal.kind != "proposal":
            raise NotFound("proposal")
        if str(actor) not in proposal.voters:
            raise Forbidden("no_vote", "That was proposed before you came, and is for the others.")
        if not replica.world.outcomes.get(proposal_id):
            replica.world = replica.world.vote(str(actor), proposal_id, in_favour=in_favour)
    return settle(by=actor).outcomes.get(proposal_id)


def settle(*, by: Collaborator) -> WorldModel:
    """Decide what can be decided. Only this needs the group's lock: a decision is made once."""
    present = list(selectors.at_work_in(by.collaboration_id))
    with replicas.synced(by) as replica:
        for proposal in replica.world.proposals():
            votes = replica.world.votes_on(proposal)
            if outcome := outcome_of(proposal, votes, present=list(map(str, present))):
                replica.world = replica.world.close(str(by), proposal.id, outcome)
                _record(proposal, outcome, votes, by=by, present=present)
    return replica.world


def outcome_of(
    proposal: Post, votes: dict[str, bool], *, present: Collection[str]
) -> Outcome | None:
    """It takes most of its voters, and at least two. One who left without voting is not counted."""
    counted = [voter for voter in proposal.voters if voter in votes or voter in present]
    quorum, in_favour = max(2, len(counted) // 2 + 1), sum(votes.values())
    if in_favour >= quorum:
        return "accepted"
    return "rejected" if in_favour + len(counted) - len(votes) < quorum else None


def _record(
    proposal: Post,
    outcome: Outcome,
    votes: dict[str, bool],
    *,
    by: Collaborator,
    present: list[Collaborator],
) -> None:
    in_favour, against = sum(votes.values()), len(votes) - sum(votes.values())
    decision = f"{outcome.capitalize()}, with {in_favour} for and {against} against."
    audit.append(
        by,
        "forum.decided",
        collaboration=by.collaboration_id,
        proposal=digest(proposal.text),
        outcome=outcome,
        in_favour=in_favour,
        against=against,
    )
    if len(votes) > 1:  # One that lapsed unanswered decides nothing for later groups.
        brain.remember(
            by.collaboration, proposal.target, proposal.text, decision, Precedent.Source.FORUM
        )
    for each in present:
        if each != by and str(each) in proposal.voters:
            mailbox.notify(each.agent, f"The proposal {proposal.id} is decided. {decision}")


@unit_of_work
def read(*, actor: Collaborator) -> Page:
    """The oldest of the posts that the agent has not been shown."""
    with replicas.synced(actor) as replica:
        world, page, room = replica.world, list[Post](), _PAGE_BYTES
        unread = [
            each
            for each in world.thoughts.in_order()
            if each.author != str(actor) and each.number > replica.read.get(each.author, 0)
        ]
        for each in unread:
            if (room := room - mailbox.size_of(each.text) - len(each.target) - 200) < 0:
                break
            page.append(each)
            replica.read[each.author] = each.number
    return Page(page, len(page) < len(unread), world)


def sync(*, actor: Collaborator) -> WorldModel:
    with replicas.synced(actor) as replica:
        return replica.world
