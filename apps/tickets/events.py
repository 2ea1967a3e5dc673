from dataclasses import dataclass
from uuid import UUID

from apps.core.events import Event


@dataclass(frozen=True)
class TicketUnblocked(Event):
    """One of its blockers has closed. It may have others."""

    ticket_id: UUID
