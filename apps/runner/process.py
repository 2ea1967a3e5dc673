"""Run one command to its end, whatever it prints and whatever it leaves behind."""

import codecs
import os
import select
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

KILLED = 128 + signal.SIGKILL
_TICK_SECONDS = 0.05
_CHUNK = 65536
_CHUNKS_LEFT_IN_A_PIPE = 32


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    variables: Mapping[str, str]


class Tail:
    """The end of a text that may be of any length."""

    def __init__(self, characters: int) -> None:
        self.text = ""
        self._characters = characters

    def add(self, text: str) -> None:
        self.text = (self.text + text)[-self._characters :]


def run(
    command: Command,
    *,
    on_output: Callable[[str], None],
    should_stop: Callable[[], bool],
    stdin: Path | None = None,
) -> int | None:
    """The exit code, negative for a signal, or None if `should_stop` ended the command."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    with open(stdin or os.devnull, "rb") as source:
        process = subprocess.Popen(
            command.argv,
            env=command.variables,
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    assert process.stdout is not None
    pipe = process.stdout.fileno()

    def read(timeout: float) -> bytes | None:
        """None if nothing came in time, and empty once every writer has gone."""
        if not select.select([pipe], [], [], timeout)[0]:
            return None
        chunk = os.read(pipe, _CHUNK)
        on_output(decoder.decode(chunk))
        return chunk

    with process:
        try:
            # The command's exit is the end, not its output's: a detached child may hold that open.
            while (code := process.poll()) is None and not should_stop():
                if read(_TICK_SECONDS) == b"":
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(_TICK_SECONDS)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        for _ in range(_CHUNKS_LEFT_IN_A_PIPE):
            if not read(0):
                break
    on_output(decoder.decode(b"", final=True))
    return code
