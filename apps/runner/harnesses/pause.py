"""The time for which a person holds the pen of a headless session."""

import time
from collections.abc import Callable
from typing import NoReturn

from apps.runner.harnesses.line import Interrupted
from apps.runner.harnesses.tui import SAVING_SECONDS, Tui
from apps.runner.stage import Stage

_TICK_SECONDS = 0.05
_HANDED_BACK = (
    "A person paused you, and has now handed back. Heed whatever they said, look at the state of "
    "the work, and go on with it."
)


class PutAway(Exception):
    """The headless program must be closed for the rest of the pause."""


class Pause:
    def __init__(self, stage: Stage, tui: Tui | None, should_stop: Callable[[], bool]) -> None:
        self.is_on = False
        self._stage = stage
        self._tui = tui
        self._should_stop = should_stop
        self._is_tui_wanted = False

    def begin(self) -> None:
        if not self.is_on:
            self.is_on = True
            self._stage.spool.add("steering", "A person has taken the pen. The agent is paused.")

    def wait_beside_the_program(self, listen: Callable[[], object]) -> None:
        """It stays up, with its services and its /tmp, unless it will not keep still."""
        stage, mail = self._stage, self._stage.spool.mail
        steps = mail.steps
        while stage.pen.is_held:
            listen()
            if self._wants_the_tui() or mail.is_with_the_agent or mail.steps > steps:
                self.put_away(listen)

    def put_away(self, listen: Callable[[], object]) -> NoReturn:
        saved_at = self._stage.clock.now() + SAVING_SECONDS
        while self._stage.clock.now() < saved_at:
            listen()
        raise PutAway

    def wait_without_it(self) -> None:
        while self._stage.pen.is_held:
            if self._should_stop():
                raise Interrupted
            if self._tui and self._wants_the_tui():
                self._is_tui_wanted = False
                self._tui.run_until_handed_back(self._should_stop)
            time.sleep(_TICK_SECONDS)

    def _wants_the_tui(self) -> bool:
        self._is_tui_wanted |= self._stage.pen.asks_for("tui")
        return self._is_tui_wanted

    def end(self) -> str:
        """What to tell the agent. It holds all the mail, so that the next model call does."""
        spool = self._stage.spool
        self.is_on = self._is_tui_wanted = False
        spool.catch_up()
        spool.add("steering", "The pen is handed back.")
        return "\n\n".join([_HANDED_BACK, *iter(spool.mail.take, None)])
