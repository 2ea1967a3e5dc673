"""The world model: all that a group has said and decided, as one value that merges."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from apps.collab.crdts import Crdt, GCounter, GSet, LWWMap, LWWRegister, ORSet, Stamp, VectorClock

Kind = Literal["observation", "question", "response", "proposal", "summary", "decision"]
Outcome = Literal["accepted", "rejected", "overruled"]


class Post(BaseModel):
    model_config = ConfigDict(frozen=True)

    author: str
    number: int
    """Among its author's posts."""
    stamp: Stamp
    kind: Kind
    text: str
    target: str = ""
    reply_to: str = ""
    voters: tuple[str, ...] = ()
    key: str = ""
    """Of the request that made it, so that a repeat makes no second post."""

    @property
    def id(self) -> str:
        return f"{self.author}#{self.number}"


class SharedThoughtspace(Crdt):
    """Posts from any number of agents, which all of them read in one order."""

    posts: GSet[Post] = GSet[Post]()
    written: GCounter = GCounter()

    def with_post(self, post: Post) -> Self:
        return self.but(posts=self.posts.add(post), written=self.written.increment(post.author))

    def in_order(self) -> list[Post]:
        """Each comes after every post that its author had seen."""
        return sorted(self.posts.members, key=lambda post: post.stamp)

    def find(self, post_id: str) -> Post | None:
        return next((post for post in self.posts.members if post.id == post_id), None)


class WorldModel(Crdt):
    clock: VectorClock = VectorClock()
    thoughts: SharedThoughtspace = SharedThoughtspace()
    summary: LWWRegister[str] = LWWRegister[str]()
    open_proposals: ORSet[str] = ORSet[str]()
    votes: LWWMap[bool] = LWWMap[bool]()
    outcomes: LWWMap[Outcome] = LWWMap[Outcome]()

    def _after_an_event(self, node: str) -> tuple[Self, Stamp]:
        clock = self.clock.increment(node)
        return self.but(clock=clock), clock.stamp(node)

    def post(self, author: str, kind: Kind, text: str, **more: object) -> tuple[Self, Post]:
        world, stamp = self._after_an_event(author)
        number = self.thoughts.written.of(author) + 1
        post = Post.model_validate(
            {"author": author, "number": number, "stamp": stamp, "kind": kind, "text": text, **more}
        )
        world = world.but(thoughts=self.thoughts.with_post(post))
        if kind == "summary":
            world = world.but(summary=self.summary.set(text, stamp))
        if kind == "proposal":
            world = world.but(open_proposals=self.open_proposals.add(post.id, stamp))
            world = world.vote(author, post.id, in_favour=True)
        return world, post

    def vote(self, voter: str, proposal_id: str, *, in_favour: bool) -> Self:
        world, stamp = self._after_an_event(voter)
        return world.but(votes=self.votes.set(f"{proposal_id} {voter}", in_favour, stamp))

    def votes_on(self, proposal: Post) -> dict[str, bool]:
        cast = {voter: self.votes.get(f"{proposal.id} {voter}") for voter in proposal.voters}
        return {voter: vote for voter, vote in cast.items() if vote is not None}

    def close(self, node: str, proposal_id: str, outcome: Outcome) -> Self:
        world, stamp = self._after_an_event(node)
        return world.but(
            open_proposals=self.open_proposals.remove(proposal_id),
            outcomes=self.outcomes.set(proposal_id, outcome, stamp),
        )

    def proposals(self) -> list[Post]:
        """Those that are still open."""
        undecided = self.open_proposals.members
        return [post for post in self.thoughts.in_order() if post.id in undecided]
