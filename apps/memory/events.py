from dataclasses import dataclass

from apps.core.events import Event


@dataclass(frozen=True)
class ObservationWritten(Event):
    """Something in the org has no vector yet."""
