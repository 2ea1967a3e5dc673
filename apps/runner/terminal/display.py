"""What a session's terminal shows: its activity, or for a time a program's own screen."""

import threading
from typing import TYPE_CHECKING

from apps.runner.platform import Platform
from apps.runner.process import Tail
from apps.runner.protocol import Activity, Recorded, Size
from apps.runner.redaction import Redactor
from apps.runner.terminal.broadcast import Broadcast
from apps.runner.terminal.masking import LiveMask
from apps.runner.terminal.recorder import Recorder
from apps.runner.terminal.rendering import rendered

if TYPE_CHECKING:
    from apps.runner.terminal.screen import Screen

_CLEAR = "\x1bc"
_LOG_CHARACTERS = 48_000
_LAST_PART_SECONDS = 10


class Display:
    def __init__(self, platform: Platform, redactor: Redactor, records: Recorded) -> None:
        self.recorder = Recorder(platform, redactor, records)
        self.size = Size(100, 30)
        self.screen: Screen | None = None
        """While a program has the terminal."""
        self._lock = threading.RLock()
        self._log = Tail(_LOG_CHARACTERS)
        self._mask = LiveMask(redactor)
        self._broadcast = Broadcast(platform, self._lock, lambda: (self._shape, self._drawing()))

    def show(self, activity: Activity) -> None:
        text = rendered(activity.kind, activity.text)
        with self._lock:
            self._log.add(text)
            if not self.screen:
                self._emit(text)
            self.recorder.reached(activity)

    def lend(self) -> None:
        """Give the terminal to a program."""
        from apps.runner.terminal.screen import Screen

        with self._lock:
            self.screen = Screen(self.size)
            self._emit(_CLEAR)

    def take_back(self) -> None:
        with self._lock:
            self.screen = None
            self._emit(_CLEAR + self._drawing())

    def write(self, text: str) -> None:
        """What the program drew, once it has been through an `EscapeFilter`."""
        with self._lock:
            self._emit(text)

    def resize(self, size: Size) -> None:
        with self._lock:
            self.size = size
            if self.screen:
                self.screen.resize(size)
                self._emit("")

    @property
    def last_screen(self) -> str:
        return self._mask.in_hindsight(self.screen.text) if self.screen else ""

    def close(self) -> None:
        self.recorder.close()
        self._broadcast.close()
        self.recorder.wait(_LAST_PART_SECONDS)

    def _emit(self, text: str) -> None:
        self.recorder.drew(text, self.size if self.screen else None)
        text = self._mask(text)
        if self.screen:
            self.screen.feed(text)
        self._broadcast.add(size=self._shape, text=text)

    @property
    def _shape(self) -> str:
        return str(self.size) if self.screen else ""

    def _drawing(self) -> str:
        if self.screen:
            return self.screen.drawing()
        log = self._log.text
        return self._mask(log if len(log) < _LOG_CHARACTERS else log.partition("\n")[2])
