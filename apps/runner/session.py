"""One session from start to report: check out, set up, run, deliver."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path

from apps.core.text import clip, storable
from apps.runner import inside, process, result
from apps.runner.clock import AwakeClock
from apps.runner.door import Door
from apps.runner.harnesses import HARNESSES
from apps.runner.layout import Host
from apps.runner.output import PlainOutput
from apps.runner.platform import Fenced, Platform, Rejected
from apps.runner.process import Command
from apps.runner.protocol import MAX_SUMMARY_CHARACTERS, Job, Report
from apps.runner.redaction import Redactor
from apps.runner.sandbox import NoSandbox, Sandbox
from apps.runner.spool import Spool
from apps.runner.worktree import Undeliverable, WorkTree


class HostedSession:
    def __init__(self, job: Job, host: Host) -> None:
        self.job = job
        self.clock = AwakeClock()
        self.redact = Redactor(job.secrets)
        self.platform = Platform(job, self.clock)
        self.sandbox = Sandbox(job, host) if host.bwrap else NoSandbox(job, host)
        self.layout = self.sandbox.layout
        self.tree = WorkTree(job, self.sandbox, self.clock)
        self.spool = Spool(self.layout.spool, self.platform, self.redact)
        self._lay_out()
        self.door = Door(
            os.path.relpath(self.layout.inbox / inside.DOOR), self.platform, self.spool
        )

    def _lay_out(self) -> None:
        inbox, brief = self.layout.inbox, self.job.brief
        for folder in (self.layout.home, inbox, self.layout.outbox):
            folder.mkdir()
        (inbox / "brief.json").write_text(json.dumps(asdict(brief)))
        (inbox / "prompt.md").write_text(f"{brief.instructions}\n\n{brief.prompt}\n", "utf-8")
        for name, text in self.job.attachments.items():
            (inbox / Path(name).name).write_text(text, "utf-8")

    def host(self) -> None:
        try:
            report = self._work()
        except OSError as error:
            report = Report("crashed", note=f"The runner failed: {error}")
        self.spool.drain()
        texts = {
            name: clip(storable(self.redact(value)), MAX_SUMMARY_CHARACTERS)
            for name, value in asdict(report).items()
            if isinstance(value, str)
        }
        self.platform.post("report", asdict(report) | texts)

    def _work(self) -> Report:
        self.tree.check_out()
        if failure := self._set_up():
            return failure
        if not self.job.harness:
            check = self.sandbox.command(["/bin/sh", "-c", self.job.command], {})
            return self._run(check, PlainOutput)
        report = self._run_agent()
        if self.job.commit_message and report.ending not in ("denied", "crashed"):
            return replace(report, undelivered=self._deliver())
        return report

    def _set_up(self) -> Report | None:
        if not self.job.setup_command:
            return None
        self.door.setting_up = True
        setup = self.sandbox.command(["/bin/sh", "-c", self.job.setup_command], {}, proxy=True)
        report = self._run(setup, PlainOutput)
        self.door.setting_up = False
        if report.ending in ("stopped", "crashed"):
            return report
        if report.exit_code != 0 and self.job.setup_must_pass:
            refused = ", ".join(sorted(self.door.refused_hosts)[:5])
            note = f"It was refused {refused}; allow a host with --registry." if refused else ""
            return replace(report, ending="setup_failed", note=note)
        try:
            self.tree.disown_setup()
        except Undeliverable as error:
            return Report("setup_failed", note=str(error))
        return None

    def _run_agent(self) -> Report:
        harness = HARNESSES[self.job.harness]
        call = harness.opening_call(self.job)
        if call and (objection := self.platform.objection_to(call)):
            return Report("denied", note=objection)
        variables = {
            "RENSEI_WORK_TYPE": self.job.brief.work_type,
            "RENSEI_ATTEMPT": str(self.job.brief.attempt),
            "RENSEI_TOKEN": self.job.agent_token,
            "RENSEI_RESULT": str(self.sandbox.outbox / result.FILE_NAME),
            "RENSEI_FILES": str(self.sandbox.inbox),
        }
        argv = harness.argv(self.job, library=self.sandbox.library, inbox=self.sandbox.inbox)
        command = self.sandbox.command(argv, variables)
        report = self._run(command, harness.output, stdin=self.layout.inbox / "prompt.md")
        if report.ending != "exited":
            return report
        claim = result.read(self.layout.outbox)
        return replace(report, verdict=claim.verdict, summary=claim.summary, note=claim.complaint)

    def _run(self, command: Command, kind: type[PlainOutput], stdin: Path | None = None) -> Report:
        output = kind(self.spool, self.redact)
        deadline = self.clock.now() + self.job.timeout_seconds

        def should_stop() -> bool:
            return self.spool.stop_requested or self.spool.fenced or self.clock.now() > deadline

        try:
            code = process.run(command, on_output=output.feed, should_stop=should_stop, stdin=stdin)
        finally:
            self.sandbox.end_strays()
        output.close()
        if self.spool.fenced:
            raise Fenced("the platform has ended this session")
        tail = output.tail.text
        if code is None:
            return Report("stopped" if self.spool.stop_requested else "timed_out", output=tail)
        if code < 0 or code == process.KILLED:
            return Report("crashed", note="It was killed from outside.", output=tail)
        return Report("exited", code, output=tail)

    def _deliver(self) -> str:
        try:
            self.platform.put_file("bundle", self.tree.bundle())
        except (Undeliverable, Rejected) as error:
            return str(error)
        return ""
