"""Sending frames to whoever watches. Nothing waits for them: a screen makes up for any lost."""

import threading
import time
from collections.abc import Callable
from dataclasses import asdict

from apps.runner.platform import Fenced, Platform, Rejected
from apps.runner.protocol import Frame, Frames

_GATHER_SECONDS = 0.005
_IDLE_SECONDS = 10
_CLOSING_SECONDS = 2
_SCREEN_EVERY_CHARACTERS = 64_000
_FRAME_OVERHEAD = 100
_MOST_UNSENT_CHARACTERS = 1_000_000


class Broadcast:
    def __init__(
        self, platform: Platform, lock: threading.RLock, draw: Callable[[], tuple[str, str]]
    ) -> None:
        """`draw` gives the size and the text of the screen. `lock` keeps it in step with `add`."""
        self._platform = platform
        self._lock = lock
        self._draw = draw
        self._number = self._since_the_screen = 0
        self._unsent: list[Frame] = []
        self._is_closing = False
        self._news = threading.Event()
        self._sender = threading.Thread(target=self._send_until_closed, daemon=True)
        self._sender.start()

    def add(self, *, size: str, text: str) -> None:
        if self._since_the_screen > _MOST_UNSENT_CHARACTERS:
            self._unsent.clear()
        self._number += 1
        self._unsent.append(Frame(self._number, size, text))
        self._since_the_screen += len(text) + _FRAME_OVERHEAD
        self._news.set()

    def close(self) -> None:
        self._is_closing = True
        self._news.set()
        self._sender.join(_CLOSING_SECONDS)

    def _send_until_closed(self) -> None:
        wants_screen = False
        while self._unsent or not self._is_closing:
            # Even a quiet session calls now and then, to learn if its frames have been lost.
            if not self._is_closing and self._news.wait(_IDLE_SECONDS):
                time.sleep(_GATHER_SECONDS)
            self._news.clear()
            batch = self._batch(with_screen=wants_screen)
            if self._is_closing and not batch.frames:
                continue
            try:
                wants_screen = self._platform.post("frames", asdict(batch))["wants_screen"]
            except Rejected:
                wants_screen = True
            except Fenced:
                return
            else:
                if wants_screen:
                    self._news.set()

    def _batch(self, *, with_screen: bool) -> Frames:
        with self._lock:
            frames, self._unsent, screen = self._unsent, [], None
            if with_screen or self._since_the_screen > _SCREEN_EVERY_CHARACTERS:
                screen, self._since_the_screen = Frame(self._number, *self._draw()), 0
            return Frames(self._number, frames, screen)
