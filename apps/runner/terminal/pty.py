"""Running a program under a pseudo-terminal, whose master side stays outside the sandbox."""

import codecs
import os
import select
import signal
import subprocess
import termios
import time
from collections.abc import Callable
from contextlib import suppress

from apps.runner.process import Command
from apps.runner.stage import Stage
from apps.runner.terminal.escapes import EscapeFilter

_TERMINAL = {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
_ANSWERS = {
    "\x1b[c": "\x1b[?62;22c",
    "\x1b[0c": "\x1b[?62;22c",
    "\x1b[5n": "\x1b[0n",
    "\x1b]10;?": "\x1b]10;rgb:dcdc/dede/e5e5\x1b\\",
    "\x1b]11;?": "\x1b]11;rgb:0c0c/0d0d/1010\x1b\\",
}
_WHERE_IS_THE_CURSOR = "\x1b[6n"
_TICK_SECONDS = 0.01
_CHUNK = 16_384
_MOST_UNTYPED_BYTES = 2**20
_CHUNKS_LEFT_IN_A_PTY = 16


class _Master:
    def __init__(self, stage: Stage, descriptor: int) -> None:
        self._stage = stage
        self._descriptor = descriptor
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._queries: list[str] = []
        self._filter = EscapeFilter(on_dropped=self._queries.append)
        self._untyped = bytearray()
        os.set_blocking(descriptor, False)
        termios.tcsetwinsize(descriptor, stage.display.size[::-1])

    def show(self) -> bool:
        """Pass on what the program has drawn within a tick. Says whether there was any."""
        if not select.select([self._descriptor], [], [], _TICK_SECONDS)[0]:
            return False
        time.sleep(_TICK_SECONDS / 2)  # A program draws one picture in many writes.
        chunk = b""
        with suppress(OSError):  # There is no more for now, or nothing has the other side open.
            while len(chunk) < _CHUNK and (more := os.read(self._descriptor, _CHUNK)):
                chunk += more
        if text := self._filter.feed(self._decoder.decode(chunk)):
            self._stage.display.write(text)
        self._answer_queries()
        return bool(chunk)

    def _answer_queries(self) -> None:
        """The runner does, since there may be no viewer, or many."""
        screen = self._stage.display.screen
        assert screen is not None
        answers = _ANSWERS | {_WHERE_IS_THE_CURSOR: f"\x1b[{screen.cursor}R"}
        for query in self._queries:
            self._queue(answers.get(query.rstrip("\x07\x1b\\"), ""))
        self._queries.clear()

    def obey_the_pen(self, *, takes_keys: bool) -> None:
        pen, display = self._stage.pen, self._stage.display
        if (size := pen.size) and size != display.size:
            display.resize(size)
            termios.tcsetwinsize(self._descriptor, size[::-1])
        while takes_keys and pen.keys:
            self._queue(keys := pen.keys.popleft())
            display.recorder.typed(keys)
        if self._untyped:
            with suppress(OSError):
                del self._untyped[: os.write(self._descriptor, self._untyped)]

    def _queue(self, text: str) -> None:
        if len(self._untyped) < _MOST_UNTYPED_BYTES:
            self._untyped += text.encode(errors="replace")


def run_in_terminal(
    stage: Stage,
    command: Command,
    *,
    should_stop: Callable[[], bool],
    takes_keys: Callable[[], bool] = lambda: True,
) -> int | None:
    """The exit code, or None if `should_stop` ended the program. Keys wait for `takes_keys`."""
    descriptor, slave = os.openpty()
    stage.display.resize(stage.pen.size or stage.display.size)
    master = _Master(stage, descriptor)
    stage.display.lend()
    try:
        with subprocess.Popen(
            command.argv,
            env={**command.variables, **_TERMINAL},
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
        ) as program:
            try:
                while (code := program.poll()) is None and not should_stop():
                    master.obey_the_pen(takes_keys=takes_keys())
                    master.show()
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(program.pid, signal.SIGKILL)
        for _ in range(_CHUNKS_LEFT_IN_A_PTY):
            if not master.show():
                break
        return code
    finally:
        os.close(descriptor)
        os.close(slave)
        stage.sandbox.end_strays()
        stage.pen.keys.clear()
        stage.spool.add("output", f"{stage.display.last_screen}\n")
        stage.display.take_back()
