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
