"""The runner's end of the pen: whether a person holds it, and what they type and ask for."""

import threading
import time
from collections import deque
from contextlib import suppress

from apps.runner.platform import Fenced, Platform, Rejected
from apps.runner.protocol import HEARTBEAT_SECONDS, Request, Size


class Pen:
    def __init__(self, platform: Platform) -> None:
        self.is_held = False
        self.keys: deque[str] = deque(maxlen=1000)
        self.size: Size | None = None
        """Of the last holder's screen."""
        self._requests: set[str] = set()
        self._platform = platform

    def listen(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()

    def asks_for(self, request: Request) -> bool:
        """True once for each time that the holder asks."""
        is_asked = request in self._requests
        self._requests.discard(request)
        return is_asked

    def _listen(self) -> None:
        after = "0-0"
        with suppress(Fenced):
            while True:
                try:
                    reply = self._platform.post("pen", {"after": after})
                except Rejected:
                    time.sleep(HEARTBEAT_SECONDS)
                    continue
                after, self.is_held = reply["after"], reply["is_held"]
                if not self.is_held:
                    self._requests.discard("tui")
                for stroke in reply["strokes"]:
                    self._take(stroke["kind"], stroke["text"])

    def _take(self, kind: str, text: str) -> None:
        if kind == "keys":
            self.keys.append(text)
        elif kind == "size":
            self.size = Size.parse(text)
        else:
            self._requests.add(kind)
