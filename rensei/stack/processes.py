"""One supervised process, and finding it again after its supervisor was killed."""

import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from apps.core.errors import Problem
from apps.core.text import one_line

_START_TIMEOUT_SECONDS = 120
_STOP_TIMEOUT_SECONDS = 10
_POLL_SECONDS = 0.03
_MAX_LOG_BYTES = 20 * 2**20

Identity = list[float]
"""A process id, and when the process began, since ids are used again."""


def identity_of(pid: int) -> Identity:
    # Measured from the boot, because the wall clock is corrected after the host has slept.
    return [pid, psutil.Process(pid).create_time() - psutil.boot_time()]


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def find(identity: Identity | None) -> psutil.Process | None:
    with suppress(psutil.Error):
        if identity and abs(identity_of(int(identity[0]))[1] - identity[1]) < 2:
            process = psutil.Process(int(identity[0]))
            return process if _is_alive(process) else None
    return None


def wait_until(condition: Callable[[], object], *, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def stop(processes: Iterable[psutil.Process | None], *, first: int = signal.SIGINT) -> None:
    """Ask, then insist. Every one of our processes takes SIGINT as "stop promptly"."""
    running = [process for process in processes if process]
    for signal_number in (first, signal.SIGKILL):
        for process in running:
            with suppress(psutil.Error):
                process.send_signal(signal_number)
        if wait_until(lambda: not any(map(_is_alive, running)), seconds=_STOP_TIMEOUT_SECONDS):
            return


@dataclass
class Service:
    name: str
    argv: list[str]
    log: Path
    options: Mapping[str, Any] = field(default_factory=dict)
    """For `subprocess.Popen`."""
    is_ready: Callable[[], bool] = lambda: True
    before_start: Callable[[], None] = lambda: None
    identity: Identity | None = None
    _process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        self.before_start()
        if self.log.exists() and self.log.stat().st_size > _MAX_LOG_BYTES:
            self.log.replace(self.log.with_suffix(".old"))
        with self.log.open("ab") as log:
            # In a session of its own, so that Ctrl-C reaches the supervisor alone.
            self._process = subprocess.Popen(
                self.argv,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.options,
            )
        self.identity = identity_of(self._process.pid)

    @property
    def has_exited(self) -> bool:
        return self._process is not None and self._process.poll() is not None

    def wait_until_ready(self) -> None:
        wait_until(lambda: self.has_exited or self.is_ready(), seconds=_START_TIMEOUT_SECONDS)
        if self.has_exited or not self.is_ready():
            raise self._failure()

    def run_to_its_end(self) -> None:
        assert self._process is not None
        if self._process.wait():
            raise self._failure()

    def _failure(self) -> Problem:
        lines = self.log.read_text(errors="replace").strip().splitlines() or ["it said nothing"]
        said = one_line(lines[-1], 400)
        return Problem("start_failed", f"{self.name} could not start: {said} (see {self.log})")
