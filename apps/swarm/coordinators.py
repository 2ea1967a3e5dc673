"""For the programs beside an outside coordinator: news of its mail, and its children's work."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import pydantic

from apps.core.agent_tools import Arguments
from apps.core.unit import records_refusals
from apps.core.wakeups import Wait
from apps.repos.mirror import Mirror
from apps.runner.protocol import message_ids_in
from apps.swarm import delivery, selectors, watching
from apps.swarm.callers import Caller
from apps.swarm.requests import Count, Name
from apps.swarm.waiting import long_poll


class MailRequest(Arguments):
    shown: Annotated[list[Name], pydantic.Field(max_length=1000)] = []
    """Messages that the coordinator's model has been shown. Only these are acknowledged."""
    after: Count = 0
    wait_seconds: Count = 0
    only_for_children: bool = False
    """Wait no longer than a child is at work."""


class Unread(pydantic.BaseModel):
    number: int
    sender: str
    pulled: bool
    """Whether a tool has returned it."""


class Mailbox(pydantic.BaseModel):
    handle: str
    expires_at: datetime
    children_at_work: int
    unread: list[Unread]


class BundleRequest(Arguments):
    agent: Name


def look_at_mail(caller: Caller, asked: MailRequest) -> Wait[Mailbox]:
    """Looking leaves no mark, so that a message still cuts the coordinator's own wait short."""
    caller.require_tool("a2a_inbox")
    me, unread = caller.agent, selectors.unread_by(caller.agent.id)
    delivery.acknowledge(unread.filter(id__in=message_ids_in(asked.shown)))
    later = unread.filter(number__gt=asked.after).select_related("sender")
    at_work = me.children.filter(ended_at=None)

    def answer() -> Mailbox:
        assert me.key is not None
        return Mailbox(
            handle=me.handle,
            expires_at=me.key.expires_at,
            children_at_work=at_work.count(),
            unread=[
                Unread(
                    number=message.number,
                    sender=message.sender.handle if message.sender else "a person",
                    pulled=message.pulled_at is not None,
                )
                for message in later[: delivery.PAGE_MESSAGES]
            ],
        )

    def is_over() -> bool:
        return (asked.only_for_children and not at_work.exists()) or later.exists()

    return long_poll(caller, seconds=asked.wait_seconds, until=is_over, answer=answer)


@records_refusals
def bundle_work(reference: str, path: Path, *, actor: Caller) -> None:
    """All that the agent's commit adds to its base."""
    actor.require_tool("get_session_receipt")
    agent = selectors.swarm_mate_named(reference, seen_by=actor.agent)
    session = watching.collectable(actor, agent)
    Mirror(session.repository).export_bundle(
        path, commit=agent.commit, base=session.context.checkout["base"]
    )
