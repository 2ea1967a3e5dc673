from dataclasses import dataclass
from uuid import UUID

from apps.core.events import Event


@dataclass(frozen=True)
class ConnectionHasWork(Event):
    connection_id: UUID
