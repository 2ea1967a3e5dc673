from dataclasses import dataclass
from uuid import UUID

from apps.core.events import Event


@dataclass(frozen=True)
class MachineRevoked(Event):
    machine_id: UUID
