"""What a session's commands run on, and running one of them to its end."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from apps.runner import process
from apps.runner.clock import AwakeClock
from apps.runner.door import Door
from apps.runner.layout import Host
from apps.runner.limits import Warden
from apps.runner.output import PlainOutput
from apps.runner.platform import Fenced, Platform
from apps.runner.protocol import Job, Report
from apps.runner.redaction import Redactor
from apps.runner.sandbox import Surroundings
from apps.runner.spool import Spool
from apps.runner.stalls import StallWatch
from apps.runner.terminal.display import Display
from apps.runner.terminal.pen import Pen


@dataclass(frozen=True)
class Stage:
    job: Job
    host: Host
    sandbox: Surroundings
    door: Door
    spool: Spool
    platform: Platform
    clock: AwakeClock
    redact: Redactor
    display: Display
    pen: Pen
    warden: Warden

    def watch(self, output: PlainOutput) -> Callable[[], bool]:
        """Says, from now on, whether a command is past a limit or has been told to stop.

        Time in which a person holds the pen, or is being asked, does not count, and is no stall.
        """
        spool, looked_at = self.spool, self.clock.now()
        deadline = looked_at + self.job.timeout_seconds
        stalls = StallWatch(self.job.stall_seconds, output, spool, self.door, self.clock)

        def should_stop() -> bool:
            nonlocal deadline, looked_at
            before, looked_at = looked_at, self.clock.now()
            if is_a_persons_turn := self.pen.is_held or spool.is_asking:
                deadline += looked_at - before
            if self.job.stall_seconds:
                stalls.look(attended=is_a_persons_turn or self.job.interactive)
            is_past_a_limit = looked_at > deadline or bool(self.warden.breach)
            return spool.stop_requested or spool.fenced or is_past_a_limit

        return should_stop

    def run(
        self,
        command: process.Command,
        kind: type[PlainOutput] = PlainOutput,
        stdin: Path | None = None,
    ) -> Report:
        output = kind(self.spool, self.redact)
        try:
            code = process.run(
                command, on_output=output.feed, should_stop=self.watch(output), stdin=stdin
            )
        finally:
            self.sandbox.end_strays()
        output.close()
        return self.report_on(code, output.tail.text)

    def report_on(self, code: int | None, tail: str) -> Report:
        if self.spool.fenced:
            raise Fenced("the platform has ended this session")
        if code is None:
            return Report("stopped" if self.spool.stop_requested else "timed_out", output=tail)
        if code < 0 or code == process.KILLED:
            return Report("crashed", note="It was killed, perhaps for want of memory.", output=tail)
        return Report("exited", code, output=tail)
