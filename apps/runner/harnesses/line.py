"""A program that is talked to in JSON lines, in bounded memory and without ever blocking."""

import json
import os
import select
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from apps.runner.process import Command

Message = dict[str, Any]

_TICK_SECONDS = 0.05
_CHUNK = 2**20
_LONGEST_LINE = 32 * 2**20


class Exited(Exception):
    def __init__(self, code: int) -> None:
        super().__init__(f"it exited with {code}")
        self.code = code


class Interrupted(Exception):
    """The session ran out of time, or was told to stop."""


class Line:
    def __init__(
        self, command: Command, *, on_noise: Callable[[str], None], should_stop: Callable[[], bool]
    ) -> None:
        """Whatever the program prints that is no message goes to `on_noise`."""
        self.should_stop = should_stop
        self._on_noise = on_noise
        self._process = subprocess.Popen(
            command.argv,
            env=command.variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            bufsize=0,
        )
        self._pipes: list[Any] = [self._process.stdout, self._process.stderr]
        self._partial = bytearray()
        self._received: deque[Message] = deque()
        self._to_send: SimpleQueue[Message | None] = SimpleQueue()
        threading.Thread(target=self._write, daemon=True).start()

    def send(self, message: Message) -> None:
        self._to_send.put(message)

    def _write(self) -> None:
        assert self._process.stdin is not None
        with suppress(OSError), open(self._process.stdin.fileno(), "wb", closefd=False) as stdin:
            while (message := self._to_send.get()) is not None:
                stdin.write(f"{json.dumps(message)}\n".encode())
                stdin.flush()

    def receive(self) -> Message | None:
        """The next message, or None if none comes within a tick."""
        if not self._received:
            self.read()
        return self._received.popleft() if self._received else None

    def wait_for(self, is_wanted: Callable[[Message], object]) -> Message:
        """The first such message. The others stay, in order, for `receive`."""
        while (found := next(filter(is_wanted, self._received), None)) is None:
            self.read()
        self._received.remove(found)
        return found

    def read(self) -> None:
        """Take in what comes within a tick, and keep it for `receive`."""
        if self.should_stop():
            raise Interrupted
        code = self._process.poll()  # Before reading, so that its last words are not lost.
        ready = select.select(self._pipes, [], [], _TICK_SECONDS)[0]
        if code is not None and not ready:
            raise Exited(code)
        for pipe in ready:
            if not (chunk := pipe.read(_CHUNK)):
                self._pipes.remove(pipe)
            elif pipe is self._process.stdout:
                self._split(chunk)
            else:
                self._on_noise(chunk.decode(errors="replace"))

    def _split(self, chunk: bytes) -> None:
        self._partial += chunk
        *lines, rest = self._partial.split(b"\n") if b"\n" in chunk else [self._partial]
        if not rest.startswith(b"{") or len(rest) > _LONGEST_LINE:
            self._partial = bytearray()  # It may be a question, with no line end to wait for.
        else:
            self._partial, rest = rest, bytearray()
        for line in lines:
            try:
                self._received.append({**json.loads(line)})
            except (ValueError, TypeError, RecursionError):
                self._on_noise(f"{line.decode(errors='replace')}\n")
        if rest:
            self._on_noise(rest.decode(errors="replace"))

    def close(self) -> None:
        self._to_send.put(None)
        with self._process, suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
