"""The runner's end of the pen: whether a person holds it, and what they type and ask for."""

import threading
import time
from collections import deque
from contextlib import suppress

from apps.runner.platform import Fenced, Platform, Rejected
from apps.runner.protocol import HEARTBEAT_SECONDS, Request, Size


class Pen:
    def __init__(self, platform: Platform) -> None:
        self.generation: int | None = None
        self.keys: deque[str] = deque(maxlen=1000)
        self.size: Size | None = None
        """Of the last holder's screen."""
        self._requests: set[str] = set()
        self._platform = platform

    @property
    def is_held(self) -> bool:
        return self.generation is not None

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
                if reply["generation"] != self.generation:  # What still waits was another's.
                    self.keys.clear()
                    self._requests.clear()
                after, self.generation = reply["after"], reply["generation"]
                for stroke in reply["strokes"]:
                    self._take(stroke["kind"], stroke["text"])

    def _take(self, kind: str, text: str) -> None:
        if kind == "keys":
            self.keys.append(text)
        elif kind == "size":
            self.size = Size.parse(text)
        else:
            self._requests.add(kind)
