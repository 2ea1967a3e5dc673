"""What this package tells its watchers."""

from dataclasses import dataclass

from apps.core.watching import Timing
from apps.sessions.models import Ruling, Session


@dataclass(frozen=True)
class Ruled:
    ruling: Ruling
    timing: Timing


@dataclass(frozen=True)
class SessionClosed:
    session: Session
