"""Taking an outside harness through a session, and stopping it if its gate does not hold."""

import json
from collections import Counter
from contextlib import closing
from pathlib import Path

from apps.core.text import one_line
from apps.runner import result
from apps.runner.harnesses.adapter import (
    Adapter,
    AdapterWithTui,
    Event,
    NotStarted,
    Returned,
    Said,
    TurnEnded,
)
from apps.runner.harnesses.base import Harness, with_result
from apps.runner.harnesses.gate import Gate, Ungoverned
from apps.runner.harnesses.line import Exited, Interrupted, Line
from apps.runner.harnesses.pause import Pause, PutAway
from apps.runner.harnesses.plugins import Plugins
from apps.runner.harnesses.tui import Tui
from apps.runner.output import PlainOutput
from apps.runner.process import KILLED
from apps.runner.protocol import Report, how_to_wait
from apps.runner.resting import rest
from apps.runner.stage import Stage

MAX_REMINDERS = 2
MAX_RESTARTS = 2
_CLOSING_SECONDS = 10
_TAKING_UP_SECONDS = 5
_CANCEL_SECONDS = 3
# Some model servers drop the form in which Codex offers MCP tools.
_REMINDER = (
    "Go on with the work. When you are done, call `finish` with your verdict. If you have no such "
    'tool, write {"verdict": "passed" or "failed" or "blocked", "summary": "..."} to the file '
    "$RENSEI_RESULT, with the shell."
)
_AFTER_A_RESTART = "You were interrupted. Look at the state of the work, and go on with it."


class DrivenHarness(Harness):
    takes_plugins = True
    can_be_paused = True

    def __init__(self, adapter: type[Adapter]) -> None:
        self.adapter = adapter
        self.wires = adapter.wires
        self.gaps = adapter.gaps
        self.covers = adapter.covers
        self.has_a_terminal = issubclass(adapter, AdapterWithTui)

    def is_installed(self, folder: Path) -> bool:
        return self.adapter.package.is_installed(folder)

    def work(self, stage: Stage) -> Report:
        if not self.is_installed(Path(stage.host.harnesses)):
            note = f"{self.adapter.title} is not installed in this pool, in {stage.host.harnesses}."
            return Report("setup_failed", note=f"{note} Run `rensei harness install` there.")
        return _Driver(stage, self.adapter(stage)).drive()


class _Driver:
    def __init__(self, stage: Stage, adapter: Adapter) -> None:
        self._stage = stage
        self._adapter = adapter
        self._gate = Gate(stage, adapter)
        self._output = PlainOutput(stage.spool, stage.redact)
        self._should_stop = stage.watch(self._output)
        self._tui = Tui(stage, adapter, self._gate) if isinstance(adapter, AdapterWithTui) else None
        self._pause = Pause(stage, self._tui, self._should_stop)
        self._prompted = self._has_answered = False
        self._mail = stage.spool.mail
        self._mail.is_an_aside = self._is_an_aside
        self._steps_before = 0
        self._verdict_covers: int | None = None
        self._reminders = Counter[int]()
        self._reminder = _REMINDER + how_to_wait(adapter.brief)
        stage.door.routes |= {"gate": self._gate.answer, "plugins": Plugins(stage).answer}

    def drive(self) -> Report:
        title = self._adapter.title
        self._adapter.prepare()
        try:
            if self._tui and self._stage.job.interactive:
                return self._tui.run_the_session()
            code = self._run_and_restart()
        except Ungoverned as error:
            return Report("ungoverned", note=f"{title} was stopped: {error}.", output=self._tail())
        except NotStarted as error:
            return Report("crashed", note=f"{title} does not keep running: {one_line(str(error))}")
        finally:
            self._adapter.clean_up()
        self._stage.spool.add("usage", f"{title} counted {self._adapter.tokens:,} tokens.")
        return with_result(self._stage, self._stage.report_on(code, self._tail()))

    def _tail(self) -> str:
        self._output.close()
        return self._output.tail.text

    def _run_and_restart(self) -> int | None:
        """None if the session ran out of time or was told to stop."""
        restarts = 0
        while True:
            try:
                if self._pause.is_on:
                    self._pause.wait_without_it()
                return self._run(resuming=self._prompted)
            except Interrupted:
                return None
            except PutAway:
                continue
            except Exited as exited:
                if self._is_done:
                    return 0
                if not self._prompted and 0 < exited.code != KILLED:
                    said = one_line(self._tail()[-300:], 300)
                    raise Ungoverned(f"{exited} before its hook had loaded ({said})") from None
                if not self._has_answered or (restarts := restarts + 1) > MAX_RESTARTS:
                    raise NotStarted(f"{exited}. {self._tail()[-200:]}") from None
                self._stage.spool.add("error", f"The harness stopped ({exited}), and is resumed.")

    def _run(self, *, resuming: bool) -> int:
        """One life of the program."""
        adapter = self._adapter
        self._gate.hook_is_loaded = False
        if not (self._pause.is_on and adapter.saves_queued_messages):
            self._mail.start_over()
        command = adapter.command(resuming=resuming)
        adapter.line = Line(command, on_noise=self._output.feed, should_stop=self._should_stop)
        try:
            with closing(adapter.line):
                return self._converse(resuming=resuming)
        finally:
            self._stage.sandbox.end_strays()

    def _converse(self, *, resuming: bool) -> int:
        adapter = self._adapter
        adapter.resume() if resuming else adapter.start()
        if not self._gate.hook_is_loaded:
            raise Ungoverned("its hook did not load, so it was given no prompt")
        self._prompted = True
        if not self._pause.is_on:
            self._say(_AFTER_A_RESTART if resuming else adapter.brief.prompt)
        elif not self._sit_out_the_pause():
            return 0
        while not (error := self._follow_turn().error):
            if not self._begin_another_turn():
                return 0
        self._output.feed(f"{error}\n")
        return 1

    @property
    def _is_done(self) -> bool:
        """A verdict is the last word only if the model had been shown all its mail by then."""
        return self._verdict_covers == self._mail.received

    def _say(self, text: str) -> None:
        self._steps_before = self._mail.steps
        self._adapter.say(text)

    def _follow_turn(self) -> TurnEnded:
        try:
            ending = self._until_it_ends()
        except Interrupted:
            self._cancel()
            raise
        if self._pause.is_on and self._mail.is_with_the_agent:
            self._pause.put_away(self._listen)  # Cancelled, it would begin a turn for the message.
        if ending is None and not self._cancel() and self._pause.is_on:
            raise PutAway
        return ending or TurnEnded()

    def _until_it_ends(self) -> TurnEnded | None:
        """A command that was left running, such as a server, can hold a turn open for ever."""
        clock, pen = self._stage.clock, self._stage.pen
        last_at_work = clock.now()
        while not (ending := self._listen()) and clock.now() < last_at_work + _CLOSING_SECONDS:
            if not self._is_done:
                last_at_work = clock.now()
            has_begun = self._mail.steps > self._steps_before
            if pen.is_held:
                # A turn that has yet to call the model may miss a cancellation.
                if has_begun or self._stage.door.is_calling_the_model:
                    self._pause.begin()
                    break
            # The turn's first request shows what mail a resumed conversation already holds.
            elif has_begun and (text := self._mail.take()):
                self._adapter.steer(text)
                last_at_work = clock.now()
        return ending

    def _begin_another_turn(self) -> bool:
        self._steps_before = self._mail.steps
        if self._pause.is_on or self._stage.pen.is_held:
            return self._sit_out_the_pause()
        if self._takes_up_its_mail():
            return True
        if self._mail.is_with_the_agent:
            self._mail.start_over()
            if not self._may_remind():
                return False
        if self._is_done or result.read(self._stage.sandbox.layout.outbox).verdict:
            self._stage.spool.catch_up()
            return self._say_mail()
        has_rested = rest(self._stage, tick=self._is_stirred)
        if self._mail.steps > self._steps_before:
            return True
        if self._stage.pen.is_held:
            return self._sit_out_the_pause()
        if self._say_mail():
            return True
        if has_rested or self._may_remind():
            self._say(self._reminder)
            return True
        return False

    def _sit_out_the_pause(self) -> bool:
        """Says whether a turn has begun. None does if the agent's verdict still stands."""
        self._pause.begin()
        self._pause.wait_beside_the_program(self._listen)
        word = self._pause.end()
        if self._is_done:
            return False
        self._say(word)
        return True

    def _takes_up_its_mail(self) -> bool:
        """Given a message as its turn ends, a program may begin another turn, or may drop it."""
        deadline = self._stage.clock.now() + _TAKING_UP_SECONDS
        while self._mail.is_with_the_agent and self._mail.steps == self._steps_before:
            if self._stage.clock.now() > deadline and not self._stage.door.is_calling_the_model:
                break
            self._adapter.line.read()
        return self._mail.steps > self._steps_before

    def _is_stirred(self) -> bool:
        self._adapter.line.read()
        return self._mail.steps > self._steps_before or self._stage.pen.is_held

    def _say_mail(self) -> bool:
        if text := self._mail.take():
            self._say(text)
        return bool(text)

    def _may_remind(self) -> bool:
        """The count starts again with each message that the model is shown."""
        self._reminders[self._mail.shown] += 1
        return self._reminders[self._mail.shown] <= MAX_REMINDERS

    def _is_an_aside(self, body: bytes) -> bool:
        try:
            return self._adapter.is_an_aside(json.loads(body))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return True  # It is some command's request, and not the program's.

    def _cancel(self) -> bool:
        """Let the program stop its tool and save its conversation. Says whether it did."""
        deadline = self._stage.clock.now() + _CANCEL_SECONDS
        self._adapter.line.should_stop = lambda: self._stage.clock.now() > deadline
        self._adapter.cancel()
        try:
            while not self._listen():
                pass
        except (Exited, Interrupted):
            return False
        finally:
            self._adapter.line.should_stop = self._should_stop
        if not self._pause.is_on:
            self._stage.spool.add("error", "The turn was cancelled.")
        return True

    def _listen(self) -> TurnEnded | None:
        if (message := self._adapter.line.receive()) is None:
            return None
        try:
            events = list(self._adapter.events(message))
        except (LookupError, TypeError, AttributeError) as error:
            events = [Said("error", f"A message could not be read ({error!r}): {message}")]
        for event in events:
            self._note(event)
        return next((event for event in events if isinstance(event, TurnEnded)), None)

    def _note(self, event: Event) -> None:
        match event:
            case Said(kind, text) if text.strip():
                self._has_answered |= kind != "error"
                self._stage.spool.add(kind, text)
            case Returned(call_id, text, failed):
                self._stage.spool.add("error" if failed else "tool_result", text)
                if not failed and call_id not in self._gate.allowed:
                    raise Ungoverned("it reported a tool call that no ruling had allowed")
                if not failed and call_id in self._gate.verdicts:
                    self._verdict_covers = self._gate.verdicts[call_id]
