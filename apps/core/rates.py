"""Rate limits. They are counted in the web process's memory, so they need no server to hold."""

import ipaddress
import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable

from django.conf import settings

from apps.core.errors import TooManyRequests

MAX_CALLERS = 100_000
_MINUTE = 60


class Limit:
    """A token bucket for each caller, which holds a minute's requests and refills evenly."""

    def __init__(
        self, per_minute: int, *, of: str, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._per_minute, self._of, self._clock = per_minute, of, clock
        self._buckets: OrderedDict[object, tuple[float, float]] = OrderedDict()
        self._lock = threading.Lock()

    def count(self, caller: object) -> None:
        """Raises `TooManyRequests`. A request that is turned away uses nothing up."""
        if not self._per_minute:
            return
        per_second = self._per_minute / _MINUTE
        with self._lock:
            now = self._clock()
            left, then = self._buckets.pop(caller, (self._per_minute, now))
            left = min(left + (now - then) * per_second, self._per_minute)
            self._buckets[caller] = (left - 1 if left >= 1 else left), now
            if len(self._buckets) > MAX_CALLERS:
                self._buckets.popitem(last=False)
        if left < 1:
            seconds = math.ceil((1 - left) / per_second)
            limit = f"The limit is {self._per_minute:,} {self._of} a minute."
            raise TooManyRequests(f"{limit} Try again in {seconds} s.", retry_after=seconds)


def network_of(address: str) -> str:
    """One subscriber has a whole /64 of IPv6."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))


signed_in = Limit(settings.RENSEI_RATE_LIMIT, of="requests by one key or person")
public = Limit(settings.RENSEI_ANONYMOUS_RATE_LIMIT, of="anonymous requests from one address")
refused = Limit(settings.RENSEI_ANONYMOUS_RATE_LIMIT, of="bad credentials from one address")
