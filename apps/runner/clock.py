import threading
import time

_LONGEST_TICK = 1.0


class AwakeClock:
    """Seconds for which this process has been awake.

    Its owner reads it several times a second. A longer gap means that the host slept or was
    frozen, and counts as one second, so that a nap runs out no timeout.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last = time.monotonic()
        self._total = 0.0

    def now(self) -> float:
        with self._lock:
            current = time.monotonic()
            self._total += min(current - self._last, _LONGEST_TICK)
            self._last = current
            return self._total
