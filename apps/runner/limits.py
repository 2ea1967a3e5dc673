"""Holding a session to its limits, by looking twice a second and killing all that it runs.

Control groups would need privileges on the host. An rlimit is for one process, and that on address
space breaks Node, Go and Java, which reserve far more than they use.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from apps.runner import footprint
from apps.runner.layout import Layout
from apps.runner.protocol import Limits

LOOK_SECONDS = 0.5
_RECOUNT_SECONDS = 60
_REST_FOR_EACH_SECOND_OF_COUNTING = 10
_MIB = 2**20


class _DiskGauge:
    """To count every file is slow, so it waits until the file system has grown by the room left."""

    def __init__(self, layout: Layout, limit: int) -> None:
        self._layout = layout
        self._limit = limit
        self._at_most = 0
        self._on_the_system = footprint.used_on(layout.root)
        self._counted_at = self._rested_at = time.monotonic()

    def is_over(self, *, at_once: bool = False) -> bool:
        before, self._on_the_system = self._on_the_system, footprint.used_on(self._layout.root)
        self._at_most += max(0, self._on_the_system - before)
        began = time.monotonic()
        # What another deletes can hide what this session writes.
        is_due = self._at_most > self._limit or began > self._counted_at + _RECOUNT_SECONDS
        if not (is_due and (at_once or began >= self._rested_at)):
            return False
        self._at_most = footprint.size_of(self._layout.root, but=[str(self._layout.draft)])
        self._counted_at = ended = time.monotonic()
        self._rested_at = ended + (ended - began) * _REST_FOR_EACH_SECOND_OF_COUNTING
        return self._at_most > self._limit


class Warden:
    def __init__(self, limits: Limits, layout: Layout) -> None:
        self.breach = ""
        """Which limit was passed, and how to raise it."""
        self.is_out_of_disk = False
        self._limits = limits
        self._disk = _DiskGauge(layout, limits.disk_mb * _MIB) if limits.disk_mb else None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Each look has a thread, so that counting files never delays the look at memory."""
        is_over = threading.Event()

        def repeat(look: Callable[[], None]) -> None:
            while not is_over.wait(LOOK_SECONDS):
                if not self.breach:
                    look()
                if self.breach:
                    _kill_everything()

        looks = (self._look_at_processes, self._look_at_disk)
        threads = [threading.Thread(target=repeat, args=[look], daemon=True) for look in looks]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            is_over.set()
            for thread in threads:
                thread.join()
        self._look_at_disk(at_once=True)  # Files outlast the command that wrote them.

    def _look_at_processes(self) -> None:
        limits, pids, count = self._limits, [], 0
        for pid, threads in footprint.descendants():
            pids.append(pid)
            if 0 < limits.processes < (count := count + threads):
                self._note(f"{limits.processes:,} processes and threads", "processes")
                return
        most = limits.memory_mb * _MIB
        if most and all(footprint.memory_of(pids, exactly=way) > most for way in (False, True)):
            self._note(f"{limits.memory_mb:,} MiB of memory, which includes /tmp", "memory_mb")

    def _look_at_disk(self, *, at_once: bool = False) -> None:
        if self._disk and self._disk.is_over(at_once=at_once):
            self.is_out_of_disk = True
            self._note(f"{self._limits.disk_mb:,} MiB of disk", "disk_mb")

    def _note(self, limit: str, field: str) -> None:
        self.breach = self.breach or (
            f"The session went over its limit of {limit}. "
            f"Use less, or have an operator raise `{field}` on its pool."
        )


def _kill_everything() -> None:
    """A sandbox's first process takes the rest with it, however fast they multiply."""
    for pid, _ in footprint.descendants():
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)
