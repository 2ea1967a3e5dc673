"""Someone who watches a rehearsal's terminal, and takes its pen."""

import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue

from apps.runner.protocol import Frame, PenNews, Size, Stroke
from apps.runner.terminal.screen import Screen

_POLL_SECONDS = 5
_GLANCE_SECONDS = 0.05
_AFTER_A_PASTE_SECONDS = 0.3


class Person:
    def __init__(self, over: threading.Event) -> None:
        self.screen: Screen | None = None
        self._over = over
        self._holds_the_pen = False
        self._strokes: SimpleQueue[list[Stroke]] = SimpleQueue()
        self._looking = threading.Lock()

    def see(self, frame: Frame) -> None:
        with self._looking:
            if frame.size:
                self.screen = self.screen or Screen(Size.parse(frame.size))
                self.screen.feed(frame.text)
            else:
                self.screen = None

    def sees(self, text: str) -> bool:
        with self._looking:
            return self.screen is not None and text in self.screen.text

    def news(self) -> PenNews:
        try:
            strokes = self._strokes.get(timeout=_POLL_SECONDS)
        except Empty:
            strokes = []
        return PenNews("0-0", 1 if self._holds_the_pen else None, strokes)

    def hold_the_pen(self, *strokes: Stroke) -> None:
        self._holds_the_pen = True
        self._strokes.put(list(strokes))

    def hand_back(self) -> None:
        self._holds_the_pen = False
        self._strokes.put([])

    def wait_until(self, has_happened: Callable[[], object]) -> None:
        while not (has_happened() or self._over.wait(_GLANCE_SECONDS)):
            pass

    def say(self, text: str) -> None:
        """Type a line. A TUI takes an Enter that comes with other keys for part of a paste."""
        self.hold_the_pen(Stroke("keys", text))
        self.wait_until(lambda: self.sees(text))
        self._over.wait(_AFTER_A_PASTE_SECONDS)
        self.hold_the_pen(Stroke("keys", "\r"))
