"""From what a command prints to activity, in bounded memory."""

import json
from typing import get_args

from apps.runner.process import Tail
from apps.runner.protocol import ActivityKind
from apps.runner.redaction import RedactingStream, Redactor
from apps.runner.spool import MAX_ACTIVITY_CHARACTERS, Spool

TAIL_CHARACTERS = 30_000
_SCREEN_SIZE = (120, 40)
_LONGEST_EVENT_LINE = 1_000_000


class PlainOutput:
    """Records text as it comes, and keeps its end for the report."""

    def __init__(self, spool: Spool, redactor: Redactor) -> None:
        self.tail = Tail(TAIL_CHARACTERS)
        self.characters = 0
        self._spool = spool
        self._redact = redactor
        self._stream = RedactingStream(redactor)

    def feed(self, text: str) -> None:
        self.characters += len(text)
        self._record(self._stream.feed(text))

    def screen(self) -> str:
        """What a terminal would show now."""
        import pyte

        screen = pyte.Screen(*_SCREEN_SIZE)
        screen.set_mode(pyte.modes.LNM)
        pyte.Stream(screen).feed(self.tail.text + self._redact(self._stream.held))
        return self._redact("\n".join(line.rstrip() for line in screen.display).strip("\n"))

    def close(self) -> None:
        self._record(self._stream.close())

    def _record(self, text: str) -> None:
        self.tail.add(text)
        for start in range(0, len(text), MAX_ACTIVITY_CHARACTERS):
            self._spool.add("output", text[start : start + MAX_ACTIVITY_CHARACTERS])


class EventOutput(PlainOutput):
    """Reads `{"kind": ..., "text": ...}` lines. Anything else is kept as plain output."""

    def __init__(self, spool: Spool, redactor: Redactor) -> None:
        super().__init__(spool, redactor)
        self._partial = ""

    def feed(self, text: str) -> None:
        *lines, self._partial = (self._partial + text).split("\n")
        for line in lines:
            self._read(line)
        if len(self._partial) > _LONGEST_EVENT_LINE:
            super().feed(self._partial)
            self._partial = ""

    def close(self) -> None:
        super().feed(self._partial)
        super().close()

    def _read(self, line: str) -> None:
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            event = None
        match event:
            case {"kind": kind, "text": str(text)} if kind in get_args(ActivityKind):
                self._spool.add(kind, text)
                if kind == "error":
                    self.tail.add(f"{text}\n")
            case _:
                super().feed(f"{line}\n")
