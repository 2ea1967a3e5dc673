"""One session from start to report: check out, set up, run, deliver."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path

from apps.core.text import clip, storable
from apps.runner import inside
from apps.runner.clock import AwakeClock
from apps.runner.door import Door
from apps.runner.harnesses import HARNESSES
from apps.runner.layout import Host
from apps.runner.platform import Platform, Rejected
from apps.runner.protocol import MAX_SUMMARY_CHARACTERS, Job, Report
from apps.runner.redaction import Redactor
from apps.runner.sandbox import NoSandbox, Sandbox
from apps.runner.spool import Spool
from apps.runner.stage import Stage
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
            os.path.relpath(self.layout.inbox / inside.DOOR),
            self.platform,
            self.spool,
            token=job.agent_token,
        )
        self.stage = Stage(
            job, host, self.sandbox, self.door, self.spool, self.platform, self.clock, self.redact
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
            return self.stage.run(check)
        report = HARNESSES[self.job.harness].work(self.stage)
        if self.job.commit_message and report.ending not in ("denied", "crashed"):
            return replace(report, undelivered=self._deliver())
        return report

    def _set_up(self) -> Report | None:
        if not self.job.setup_command:
            return None
        self.door.setting_up = True
        setup = self.sandbox.command(["/bin/sh", "-c", self.job.setup_command], {}, proxy=True)
        report = self.stage.run(setup)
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

    def _deliver(self) -> str:
        try:
            self.platform.put_file("bundle", self.tree.bundle())
        except (Undeliverable, Rejected) as error:
            return str(error)
        return ""
