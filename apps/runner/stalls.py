"""Noticing that an agent has stopped to wait for someone, and showing what it last said."""

from apps.runner.clock import AwakeClock
from apps.runner.door import Door
from apps.runner.output import PlainOutput
from apps.runner.spool import Spool


class StallWatch:
    def __init__(
        self, seconds: int, output: PlainOutput, spool: Spool, door: Door, clock: AwakeClock
    ) -> None:
        self._seconds = seconds
        self._output = output
        self._spool = spool
        self._door = door
        self._clock = clock
        self._signs = (0, 0)
        self._quiet_since = clock.now()

    def look(self, *, attended: bool) -> None:
        """Call this often. Waiting for the model or for a ruling is no stall."""
        signs = (self._spool.entries, self._output.characters)
        if attended or signs != self._signs or self._door.under_way:
            self._signs, self._quiet_since = signs, self._clock.now()
            self._spool.show_screen("")
        elif self._clock.now() - self._quiet_since > self._seconds and not self._spool.screen:
            self._spool.show_screen(self._output.screen() or "[It has printed nothing.]")
