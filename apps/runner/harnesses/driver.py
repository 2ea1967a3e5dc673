"""Taking an outside harness through a session, and stopping it if its gate does not hold."""

from contextlib import closing, suppress
from pathlib import Path

from apps.core.text import one_line
from apps.runner import result
from apps.runner.harnesses.adapter import Adapter, Event, NotStarted, Returned, Said, TurnEnded
from apps.runner.harnesses.base import Harness, with_result
from apps.runner.harnesses.gate import Gate
from apps.runner.harnesses.line import Exited, Interrupted, Line
from apps.runner.harnesses.plugins import Plugins
from apps.runner.output import PlainOutput
from apps.runner.process import KILLED
from apps.runner.protocol import Report
from apps.runner.stage import Stage

MAX_REMINDERS = 2
MAX_RESTARTS = 2
_CLOSING_SECONDS = 10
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

    def __init__(self, adapter: type[Adapter]) -> None:
        self.adapter = adapter
        self.wires = adapter.wires
        self.gaps = adapter.gaps

    def is_installed(self, folder: Path) -> bool:
        return self.adapter.package.is_installed(folder)

    def work(self, stage: Stage) -> Report:
        return _Driver(stage, self.adapter(stage)).drive()


class _Ungoverned(Exception):
    pass


class _Driver:
    def __init__(self, stage: Stage, adapter: Adapter) -> None:
        self._stage = stage
        self._adapter = adapter
        self._gate = Gate(stage, adapter)
        self._output = PlainOutput(stage.spool, stage.redact)
        self._should_stop = stage.watch(self._output)
        self._prompted = self._has_answered = self._finished = False
        stage.door.routes |= {"gate": self._gate.answer, "plugins": Plugins(stage).answer}

    def drive(self) -> Report:
        title = self._adapter.title
        self._adapter.prepare()
        try:
            code = self._run_and_restart()
        except _Ungoverned as error:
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
        restarts = 0
        while True:
            try:
                return self._run(resuming=restarts > 0)
            except Exited as exited:
                if self._finished:
                    return 0
                if not self._prompted and 0 < exited.code != KILLED:
                    said = one_line(self._tail()[-300:], 300)
                    raise _Ungoverned(f"{exited} before its hook had loaded ({said})") from None
                if not self._has_answered or (restarts := restarts + 1) > MAX_RESTARTS:
                    raise NotStarted(f"{exited}. {self._tail()[-200:]}") from None
                self._stage.spool.add("error", f"The harness stopped ({exited}), and is resumed.")

    def _run(self, *, resuming: bool) -> int | None:
        """One life of the program. None if the session ran out of time or was told to stop."""
        adapter = self._adapter
        self._gate.hook_is_loaded = False
        self._stage.spool.mail.start_over()
        command = adapter.command(resuming=resuming)
        adapter.line = Line(command, on_noise=self._output.feed, should_stop=self._should_stop)
        try:
            with closing(adapter.line):
                return self._converse(resuming=resuming)
        except Interrupted:
            return None
        finally:
            self._stage.sandbox.end_strays()

    def _converse(self, *, resuming: bool) -> int:
        adapter = self._adapter
        adapter.resume() if resuming else adapter.start()
        if not self._gate.hook_is_loaded:
            raise _Ungoverned("its hook did not load, so it was given no prompt")
        self._prompted = True
        text, reminders = _AFTER_A_RESTART if resuming else adapter.brief.prompt, 0
        while True:
            adapter.say(text)
            if error := self._follow_turn().error:
                self._output.feed(f"{error}\n")
                return 1
            if mail := self._stage.spool.mail.take():
                text, self._finished = mail, False
                continue
            wrote_one = result.read(self._stage.sandbox.layout.outbox).verdict
            if self._finished or wrote_one or (reminders := reminders + 1) > MAX_REMINDERS:
                return 0
            text = _REMINDER

    def _follow_turn(self) -> TurnEnded:
        try:
            while not (ending := self._listen()) and not self._finished:
                if text := self._stage.spool.mail.take():
                    self._adapter.steer(text)
            # A command that was left running, such as a server, can hold a turn open for ever.
            deadline = self._stage.clock.now() + _CLOSING_SECONDS
            while not ending and self._stage.clock.now() < deadline:
                ending = self._listen()
        except Interrupted:
            self._cancel()
            raise
        if ending is None:
            self._cancel()
        return ending or TurnEnded()

    def _cancel(self) -> None:
        """Let the program stop its tool and save its conversation, if it will."""
        deadline = self._stage.clock.now() + _CANCEL_SECONDS
        self._adapter.line.should_stop = lambda: self._stage.clock.now() > deadline
        self._adapter.cancel()
        with suppress(Exited, Interrupted):
            while not self._listen():
                pass
            self._stage.spool.add("error", "The turn was cancelled.")
        self._adapter.line.should_stop = self._should_stop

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
                    raise _Ungoverned("it reported a tool call that no ruling had allowed")
                self._finished |= not failed and call_id in self._gate.verdicts
