"""A terminal's socket, as a page uses it."""

import json

from websockets.sync.client import connect

from apps.runner.terminal.escapes import without_escapes
from apps.workflows.language.source import template
from tests.support.agents import implement, workflow
from tests.support.waiting import PATIENCE_SECONDS, eventually

INTERACTIVE = template("interactive")
ONLY_INTERACTIVE = workflow(implement(interactive=True))
A_SHELL = "PS1='ready$ ' exec bash --norc"


def running_session(run, node="implement"):
    [session] = eventually(lambda: [s for s in run.sessions(node) if s["state"] == "running"])
    return session["id"]


class Viewer:
    def __init__(
        self, team, session_id, *, after=None, origin=None, draws=True, url=None, browser=None
    ):
        self.browser = browser or team.browser()
        cookies = "; ".join(f"{name}={value}" for name, value in self.browser.cookies.items())
        base = (url or team.stack.url).replace("http", "ws", 1)
        self.socket = connect(
            f"{base}/sessions/{session_id}/terminal?after={'' if after is None else after}",
            origin=origin or team.stack.url,
            additional_headers={"Cookie": cookies},
            max_size=None,
            proxy=None,
            legacy=True,
            ping_interval=None,
        )
        self.draws, self.drawn, self.standing = draws, [], {}
        self._unreported = 0

    @property
    def raw(self):
        """From the last screen on."""
        screens = [n for n, each in enumerate(self.drawn) if each["type"] == "screen"]
        return "".join(each["text"] for each in self.drawn[max(screens, default=0) :])

    @property
    def text(self):
        return without_escapes(self.raw)

    @property
    def numbers(self):
        return [each["number"] for each in self.drawn]

    def send(self, kind, **details):
        self.socket.send(json.dumps({"type": kind, **details}))
        return self

    def receive(self):
        raw = self.socket.recv(PATIENCE_SECONDS)
        if (message := json.loads(raw))["type"] == "standing":
            self.standing = message
        elif "number" in message:
            self.drawn.append(message)
            self._unreported += len(raw)
            if self.draws and self._unreported > 32_000:
                self._unreported = 0
                self.send("drawn", number=message["number"])
        return message

    def until(self, holds):
        while not holds():
            message = self.receive()
            assert message["type"] != "problem", message
        return self

    def sees(self, text):
        return self.until(lambda: text in self.text)

    def answer(self, kind):
        return next(message for message in iter(self.receive, None) if message["type"] == kind)

    def take(self, **details):
        return self.send("take", **details).until(lambda: self.standing.get("mine"))

    def release(self):
        return self.send("release").until(lambda: not self.standing["mine"])

    def type(self, text):
        return self.send("keys", text=text)

    def drop(self):
        """As a network does, with no goodbye."""
        self.socket.close_socket()
