"""The tools that bring agents into a tree, and say how each of them works there."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from apps.collab import groups, modes, reviews
from apps.collab.models import HeldEdit, Mode
from apps.core.agent_tools import Arguments, session_tool
from apps.core.errors import Invalid
from apps.swarm import results
from apps.swarm.callers import Caller
from apps.swarm.requests import ChildRequest, Count, Name
from apps.swarm.tools import MessageId, child_of

_SHOWN_EDITS = 2
"""Each may be 12,000 bytes, and a harness shows only so much of a result."""


class SpawnSubtask(Arguments):
    goal: str = Field(description="All that it needs to know. It sees nothing else that you saw.")
    name: Name = Field("", description="What the others call it, such as `parser`.")
    card: Name = "pod-coder"
    harness: Name = Field("", description="Such as claude, codex, pi, opencode or native.")
    model: Name = Field("", description="A profile or a tier.")
    command: str = Field("", description="Run this shell command as the agent.")
    reviewable: bool = Field(False, description="Each of its edits waits for a peer's approval.")
    timeout_seconds: Annotated[Count, Field(ge=1)] | None = None
    message_id: MessageId = ""


@session_tool
def spawn_subtask(caller: Caller, arguments: SpawnSubtask) -> results.Child:
    """Start another agent in your own work tree, where it sees your edits and you see its. This
    returns at once; its result comes to your mailbox. You cannot pass while it is at work.
    """
    request = ChildRequest(**arguments.model_dump(exclude={"reviewable"}))
    return child_of(groups.spawn_subtask(request, actor=caller, reviewable=arguments.reviewable))


class RequestWorkMode(Arguments):
    mode: Literal["solo", "collaborative", "reviewable", "pair"]
    partner: Name = Field("", description="For `pair`: the other agent.")


class WorkMode(BaseModel):
    mode: str
    partner: str


@session_tool
def request_work_mode(caller: Caller, arguments: RequestWorkMode) -> WorkMode:
    """Change how you share the tree. `collaborative` claims entities. `solo` claims the whole
    tree, until you complete that intent. `reviewable` holds each of your edits for a peer's
    approval. In a `pair`, only one of the two writes at a time.
    """
    me = groups.collaborator_of(caller)
    modes.request_work_mode(Mode(arguments.mode), actor=me, partner=arguments.partner)
    return WorkMode(mode=me.mode, partner=str(me.partner or ""))


class ReviewEdit(Arguments):
    number: Count | None = Field(None, description="Left out, the edits that wait are shown.")
    approve: bool | None = None
    note: str = Field("", description="Why not, and what to do instead.")


class Proposed(BaseModel):
    number: int
    author: str
    path: str
    diff: str


class Reviews(BaseModel):
    waiting: int
    oldest: list[Proposed]


@session_tool
def review_edit(caller: Caller, arguments: ReviewEdit) -> Reviews:
    """Approve or reject an edit that is held for a peer's review, and see those that still wait."""
    me = groups.collaborator_of(caller)
    if arguments.number is not None:
        if arguments.approve is None:
            raise Invalid("invalid", "Say with `approve` whether the edit may be made.")
        reviews.review_edit(
            arguments.number, actor=me, approve=arguments.approve, note=arguments.note
        )
    held = reviews.awaiting(me)
    return Reviews(waiting=held.count(), oldest=list(map(_proposed, held[:_SHOWN_EDITS])))


def _proposed(edit: HeldEdit) -> Proposed:
    return Proposed(number=edit.number, author=str(edit.author), path=edit.path, diff=edit.diff)
