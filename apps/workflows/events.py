from dataclasses import dataclass
from uuid import UUID

from apps.core.events import Event


@dataclass(frozen=True)
class RunCanAdvance(Event):
    run_id: UUID


@dataclass(frozen=True)
class RunChanged(Event):
    """It started work, came to need a person, got an answer, or ended. Read it to learn which."""

    run_id: UUID


@dataclass(frozen=True)
class RunReopened(Event):
    """It had ended, and a person has sent it on from one of its steps."""

    run_id: UUID


@dataclass(frozen=True)
class SignalSent(Event):
    signal_id: UUID
