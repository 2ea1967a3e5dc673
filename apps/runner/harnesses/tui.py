"""A harness's own terminal interface, behind the same gate as its headless form."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from apps.runner.harnesses.adapter import AdapterWithTui
from apps.runner.harnesses.base import run_attended
from apps.runner.harnesses.gate import Gate, Ungoverned
from apps.runner.harnesses.line import Exited, Interrupted, Line
from apps.runner.process import Command
from apps.runner.protocol import Report
from apps.runner.stage import Stage
from apps.runner.terminal.pty import run_in_terminal

SAVING_SECONDS = 1
"""A program saves its conversation in the background."""
_CHECK_IN_SECONDS = 120
_GLANCE_SECONDS = 0.1
_NO_HOOK = "its hook did not load, so it was given no keys"


class _Question:
    def __init__(self, stage: Stage, title: str) -> None:
        self.is_open = bool(title)
        self._stage = stage
        self._title = title
        self._was_asked = False
        self._look_at = 0.0
        self._held_back: deque[str] = deque(maxlen=stage.pen.keys.maxlen)

    def answer(self) -> None:
        """Until it is gone, the person's keys wait: they would choose something else."""
        stage, screen, keys = self._stage, self._stage.display.screen, self._stage.pen.keys
        while keys:
            self._held_back.append(keys.popleft())
        if screen and stage.clock.now() > self._look_at:
            self._look_at = stage.clock.now() + _GLANCE_SECONDS
            if self._title in map(str.strip, screen.text.splitlines()):
                self._was_asked = True
                keys.append("\r")
            elif self._was_asked:
                self.is_open = False
                keys.extendleft(reversed(self._held_back))


class Tui:
    def __init__(self, stage: Stage, adapter: AdapterWithTui, gate: Gate) -> None:
        self._stage = stage
        self._adapter = adapter
        self._gate = gate
        self._check_in_by = 0.0
        self._question = _Question(stage, "")

    @property
    def obstacle(self) -> str:
        if self._adapter.tui_freezes_files and not self._stage.sandbox.can_freeze_files:
            name = f"{self._adapter.title}'s own interface"
            return f"{name} cannot be opened in a container pool. Use another pool or harness."
        return ""

    def run_the_session(self) -> Report:
        if self.obstacle:
            return Report("setup_failed", note=self.obstacle)
        with self._opened(resuming=False) as command:
            report = run_attended(self._stage, command, takes_keys=self._takes_keys)
        self._insist_on_the_hook(report.exit_code)
        return report

    def run_until_handed_back(self, should_stop: Callable[[], bool]) -> None:
        """On the conversation that the headless program had, or until the person leaves it."""
        stage = self._stage
        if self.obstacle:
            stage.spool.add("error", self.obstacle)
            return
        last_held = stage.clock.now()

        def is_over() -> bool:
            nonlocal last_held
            if stage.pen.is_held:
                last_held = stage.clock.now()
            return should_stop() or stage.clock.now() > last_held + SAVING_SECONDS

        stage.pen.keys.clear()
        with self._opened(resuming=True) as command:
            code = run_in_terminal(stage, command, should_stop=is_over, takes_keys=self._takes_keys)
        stage.pen.asks_for("tui")  # One that came while it was open has been met.
        self._insist_on_the_hook(code)

    @contextmanager
    def _opened(self, *, resuming: bool) -> Iterator[Command]:
        self._gate.hook_is_loaded = False
        patience = min(_CHECK_IN_SECONDS, self._adapter.patience)
        self._check_in_by = self._stage.clock.now() + patience
        self._question = _Question(self._stage, self._adapter.tui_question)
        if not self._adapter.tui_checks_in:
            self._check_in_headless()
        self._gate.serves_a_tui = True
        try:
            yield self._adapter.tui(resuming=resuming)
        finally:
            self._gate.serves_a_tui = False

    def _check_in_headless(self) -> None:
        adapter, command = self._adapter, self._adapter.command(resuming=False)
        adapter.line = Line(command, on_noise=lambda text: None, should_stop=self._is_late)
        with closing(adapter.line), suppress(Exited, Interrupted):
            adapter.start()
        self._stage.sandbox.end_strays()
        if not self._gate.hook_is_loaded:
            raise Ungoverned(_NO_HOOK)

    def _is_late(self) -> bool:
        return self._stage.clock.now() > self._check_in_by

    def _takes_keys(self) -> bool:
        if not self._gate.hook_is_loaded and self._is_late():
            raise Ungoverned(_NO_HOOK)
        if self._question.is_open:
            self._question.answer()
            if self._is_late():
                raise Ungoverned("it did not open the repository as an untrusted one")
        return self._gate.hook_is_loaded

    def _insist_on_the_hook(self, code: int | None) -> None:
        if code and not self._gate.hook_is_loaded:
            raise Ungoverned(f"it exited with {code} before its hook had loaded")
