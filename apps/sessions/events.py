from dataclasses import dataclass
from uuid import UUID

from apps.core.events import Event


@dataclass(frozen=True)
class SessionQueued(Event):
    pool_id: UUID


@dataclass(frozen=True)
class SessionEnded(Event):
    pool_id: UUID
    origin: UUID


@dataclass(frozen=True)
class AskChanged(Event):
    """It was opened, or closed."""

    ask_id: UUID


@dataclass(frozen=True)
class HaltLifted(Event):
    halt_id: UUID
