from dataclasses import dataclass

from apps.core.events import Event


@dataclass(frozen=True)
class CapsChanged(Event):
    """A cap of the org, of a project or of a profile may now allow more than it did."""
