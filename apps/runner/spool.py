"""Activity goes to disk first, and from there to the platform, which collapses repeats."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import islice
from pathlib import Path

from apps.core.text import clip, storable
from apps.runner.mail import Mail
from apps.runner.platform import Fenced, Platform, Rejected
from apps.runner.protocol import HEARTBEAT_SECONDS, Activity, ActivityKind
from apps.runner.redaction import Redactor
from apps.runner.terminal.display import Display
from apps.runner.terminal.masking import masked

MAX_ACTIVITY_CHARACTERS = 20_000
MAX_SESSION_CHARACTERS = 4_000_000
MAX_SESSION_ACTIVITIES = 20_000
_BATCH = 100
_GATHER_SECONDS = 0.2


class Spool:
    """Also the heartbeat: each exchange renews the lease and learns whether to stop."""

    def __init__(self, path: Path, platform: Platform, redact: Redactor, display: Display) -> None:
        self.stop_requested = False
        self.is_asking = False
        self.fenced = False
        self.screen = ""
        self.mail = Mail(platform)
        self.expects_mail = False
        """While the agent rests: whether another agent owes it a result or an answer."""
        self._is_resting = False
        self._exchanging = threading.Lock()
        self._platform = platform
        self._redact = redact
        self._display = display
        self._writer = path.open("ab")
        self._reader = path.open("rb")
        self._lock = threading.Lock()
        self._written = self._sent = self._characters = 0
        self._full = False
        self._news = threading.Event()
        self._closing = threading.Event()
        self._sender = threading.Thread(target=self._send_until_closed, daemon=True)
        self._sender.start()

    def add(self, kind: ActivityKind, text: str) -> None:
        with self._lock:
            if self._full:
                return
            [text] = masked([self._redact(text)], self._redact)  # Colours may lie within a secret.
            text = clip(storable(text), MAX_ACTIVITY_CHARACTERS)
            self._characters += len(text)
            if self._characters > MAX_SESSION_CHARACTERS or self._written >= MAX_SESSION_ACTIVITIES:
                self._full = True
                kind, text = "error", "The activity stream is full. Only the last output is kept."
            activity = Activity(self._written + 1, kind, text)
            self._display.show(activity)
            self._writer.write(f"{json.dumps(asdict(activity))}\n".encode())
            self._writer.flush()
            self._written += 1
        self._news.set()

    @property
    def entries(self) -> int:
        return self._written

    def show_screen(self, screen: str) -> None:
        if screen != self.screen:
            self.screen = screen
            self._news.set()

    def catch_up(self) -> None:
        """Get the mail now, without waiting for the next heartbeat."""
        with self._exchanging:
            try:
                if not self.fenced:
                    self._sync()
            except (Fenced, Rejected):
                self.fenced = True

    @contextmanager
    def resting(self) -> Iterator[None]:
        """The agent has ended its turn with no verdict. If it expects mail, it lends its place."""
        self._is_resting = True
        self.catch_up()
        try:
            yield
        finally:
            self._is_resting = False

    def drain(self) -> None:
        """Return once everything is with the platform."""
        self._closing.set()
        self._news.set()
        self._sender.join()
        if self.fenced:
            raise Fenced("the platform has ended this session")

    def _send_until_closed(self) -> None:
        while not (self.fenced or (self._closing.is_set() and self._sent == self._written)):
            if self._sent == self._written and self._news.wait(HEARTBEAT_SECONDS):
                self._closing.wait(_GATHER_SECONDS if self._sent else 0)  # The first goes at once.
            self._news.clear()
            if self._sent < self._written or not self._closing.is_set():
                self.catch_up()

    def _sync(self) -> None:
        count = min(self._written - self._sent, _BATCH)
        batch = [json.loads(line) for line in islice(self._reader, count)]
        heartbeat = {"activity": batch, "held": self.mail.held, "screen": self.screen}
        reply = self._platform.post("sync", heartbeat | {"resting": self._is_resting})
        self.stop_requested, self.is_asking = reply["stop"], reply.get("is_asking", False)
        if self.is_asking:
            self._platform.renew_patience()
        self._sent += count
        for text in self.mail.receive(reply["steering"]):
            self.add("steering", text)
        self.expects_mail = reply.get("expects_mail", False)
