"""What this package tells its watchers."""

from dataclasses import dataclass

from apps.core.watching import Timing
from apps.profiles.metering import Spender
from apps.profiles.models import Fault, ModelCall


@dataclass(frozen=True)
class ModelCalled:
    """A reply that is cut short has both a fault and something to pay for."""

    spender: Spender
    timing: Timing
    metered: ModelCall | None
    fault: Fault | None = None
