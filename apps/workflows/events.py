from dataclasses import dataclass
from uuid import UUID

from apps.core.events import Event


@dataclass(frozen=True)
class RunCanAdvance(Event):
    run_id: UUID
