"""Messages on their way to the agent. One is delivered once its model has been shown it."""

import re
import threading
from collections import deque
from collections.abc import Callable, Iterable

from apps.runner.platform import Platform, Rejected
from apps.runner.protocol import MESSAGE_ID

_IN_A_REQUEST = re.compile(MESSAGE_ID.pattern.encode())


class Mail:
    def __init__(self, platform: Platform) -> None:
        self.is_an_aside: Callable[[bytes], bool] = lambda model_request: False
        """Whether a request is for a title or a summary, to which the agent cannot respond."""
        self.steps = 0
        """How many other requests the model has accepted."""
        self.received = 0
        self._platform = platform
        self._lock = threading.Lock()
        self._unacknowledged: dict[str, str] = {}
        self._waiting: deque[str] = deque()
        self._acknowledged: set[str] = set()
        self._summarised: set[str] = set()
        """Those in an aside since the last step. A summary may have taken their place."""

    @property
    def held(self) -> list[str]:
        """The ids of the messages that the platform need not send again."""
        with self._lock:
            return list(self._unacknowledged)

    @property
    def shown(self) -> int:
        """How many of those that were received."""
        with self._lock:
            return self.received - len(self._unacknowledged)

    @property
    def is_with_the_agent(self) -> bool:
        """Whether it was given a message that it has not shown to its model."""
        with self._lock:
            return any(text not in self._waiting for text in self._unacknowledged.values())

    def receive(self, texts: Iterable[str]) -> list[str]:
        """Returns those that are new. The first id in a text is its own."""
        with self._lock:
            known = self._acknowledged | self._unacknowledged.keys()
            new = {own: text for text in texts if (own := MESSAGE_ID.findall(text)[0]) not in known}
            self._unacknowledged |= new
            self._waiting += new.values()
            self.received += len(new)
        return list(new.values())

    def take(self) -> str | None:
        """The next message to give to the agent."""
        with self._lock:
            while self._waiting:
                if (text := self._waiting.popleft()) in self._unacknowledged.values():
                    return text
        return None

    def put_back(self, text: str) -> None:
        with self._lock:
            self._waiting.appendleft(text)

    def start_over(self) -> None:
        """The agent has lost whatever it was given and had not yet shown to its model."""
        with self._lock:
            self._waiting = deque(self._unacknowledged.values())

    def acknowledge_those_in(self, model_request: bytes) -> None:
        """Call this once the model has accepted the request."""
        named = {found.decode() for found in _IN_A_REQUEST.findall(model_request)}
        if self.is_an_aside(model_request):
            self._summarised |= named
            return
        if new := named - self._acknowledged:
            try:
                self._platform.post("receipts", {"messages": sorted(new)})
            except Rejected:  # They are in the next request too.
                new = set()
        with self._lock:
            self._acknowledged |= new
            for message_id in new:
                self._unacknowledged.pop(message_id, None)
            self._give_again(self._summarised - named)
            self._summarised.clear()
            self.steps += 1

    def _give_again(self, lost: set[str]) -> None:
        due = self._unacknowledged.items()
        self._waiting = deque(text for own, text in due if own in lost or text in self._waiting)
