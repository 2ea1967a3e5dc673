"""What the platform asks of a tracker. Each call may be repeated, and must then change nothing."""

from typing import Protocol

from apps.core.registry import Registry
from apps.tickets.backlog import Draft
from apps.tickets.models import Ticket


class TrackerClient(Protocol):
    def comment(self, ticket: Ticket, *, key: str, text: str, closes: bool = False) -> None:
        """Post `text`, unless a comment with this key is there already."""

    def file(self, parent: Ticket, draft: Draft) -> Ticket:
        """File a sub-ticket, unless its key has one. Its blockers have been filed."""

    def close(self, ticket: Ticket) -> None: ...

    def is_open(self, ticket: Ticket) -> bool:
        """As the tracker has it this moment."""


trackers: Registry[TrackerClient] = Registry("tracker")
