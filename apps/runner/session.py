"""One session from start to report: check out, set up, run, deliver."""

import json
import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path

from apps.core.text import clip, few_of, storable
from apps.runner import inside
from apps.runner.clock import AwakeClock
from apps.runner.door import Door
from apps.runner.errands import Errands
from apps.runner.harnesses import HARNESSES
from apps.runner.layout import Host
from apps.runner.limits import Warden
from apps.runner.mirrors import WarmMirror
from apps.runner.platform import Platform, Rejected
from apps.runner.protocol import (
    HEARTBEAT_SECONDS,
    MAX_SUMMARY_CHARACTERS,
    Brief,
    Job,
    Report,
    ToolCall,
)
from apps.runner.provisions import PUBLIC_ONLY
from apps.runner.redaction import Redactor
from apps.runner.sandbox import USERS_SHELL
from apps.runner.services import Services
from apps.runner.setup import set_up, write_npm_scopes
from apps.runner.spool import Spool
from apps.runner.stage import Stage
from apps.runner.submodules import Submodules
from apps.runner.terminal.display import Display
from apps.runner.terminal.pen import Pen
from apps.runner.walls import surroundings_for
from apps.runner.worktree import Undeliverable, WorkTree


def _vouched_for(job: Job) -> list[str]:
    """Only an operator sets a toolchain, so the registries of their own clients count as listed."""
    return [each for each in job.toolchain.registries if not each.startswith(PUBLIC_ONLY)]


def _account_of(refused: dict[str, str]) -> str:
    if not refused:
        return ""
    return f"Left out: {few_of(refused)}. {' '.join(dict.fromkeys(refused.values()))}"


def _sentences(*texts: str) -> str:
    return " ".join(filter(None, texts))


class HostedSession:
    def __init__(self, job: Job, host: Host) -> None:
        self.job = job
        self.clock = AwakeClock()
        self.redact = Redactor(job.secrets)
        self.platform = Platform(job, self.clock)
        self.sandbox = surroundings_for(job, host)
        self.layout = self.sandbox.layout
        self.tree = WorkTree(job, self.sandbox, self.clock)
        self.submodules = Submodules(job, self.sandbox, self.clock)
        self.display = Display(self.platform, self.redact, job.records)
        self.spool = Spool(self.layout.spool, self.platform, self.redact, self.display)
        self._lay_out()
        self.door = Door(
            os.path.relpath(self.layout.inbox / inside.DOOR),
            self.platform,
            self.spool,
            token=job.agent_token,
            tree=self.layout.tree,
            private_addresses=[*job.provisions.private_addresses, *_vouched_for(job)],
        )
        if host.mirrors:
            self.door.fetch = WarmMirror(Path(job.checkout.mirror), self.platform).fetch
        self.services = Services(job, host, self.spool)
        self.warden = Warden(job.limits, self.layout)
        self.stage = Stage(
            job,
            host,
            self.sandbox,
            self.door,
            self.spool,
            self.platform,
            self.clock,
            self.redact,
            self.display,
            Pen(self.platform),
            self.warden,
        )

    def _lay_out(self) -> None:
        inbox = self.layout.inbox
        for folder in (self.layout.home, inbox, self.layout.outbox):
            folder.mkdir(exist_ok=True)
        self._write(self.job.brief)
        for name, text in self.job.attachments.items():
            (inbox / Path(name).name).write_text(text, "utf-8")

    def _write(self, brief: Brief) -> None:
        inbox = self.layout.inbox
        (inbox / "brief.json").write_text(json.dumps(asdict(brief)))
        (inbox / "prompt.md").write_text(f"{brief.instructions}\n\n{brief.prompt}\n", "utf-8")

    def host(self) -> None:
        try:
            report = self._work()
        except (OSError, Undeliverable) as error:
            report = Report("crashed", note=f"The runner failed: {error}")
        self.display.close()
        self.spool.drain()
        self.display.recorder.wait(HEARTBEAT_SECONDS)  # The platform may only just be back.
        texts = {
            name: clip(storable(self.redact(value)), MAX_SUMMARY_CHARACTERS)
            for name, value in asdict(report).items()
            if isinstance(value, str)
        }
        texts["data"] = storable(self.redact(report.data))  # Clipped, it would be no JSON.
        self.platform.post("report", asdict(report) | texts)

    def _work(self) -> Report:
        if self.job.outside_agent:  # It has no use for a work tree.
            return HARNESSES[self.job.harness].work(self.stage)
        if obstacle := self.job.provisions.obstacle or self.services.obstacle():
            return Report("setup_failed", note=obstacle)
        if self.job.interactive or (self.job.harness and HARNESSES[self.job.harness].can_be_paused):
            self.stage.pen.listen()
        failure = self._prepare_tree()
        missing = self._tell_what_is_missing()
        if failure:
            return replace(failure, note=_sentences(failure.note, missing))
        self.services.lay_on(self.layout.inbox, self.door)
        if self.job.harness:
            with self._lookout(), self.warden.watching(), Errands(self.stage).taken():
                report = HARNESSES[self.job.harness].work(self.stage)
        else:
            check = self.sandbox.command([USERS_SHELL, "-c", self.job.command], {})
            with self.warden.watching():
                report = self.stage.run(check)
            report = replace(report, note=_sentences(report.note, missing))
        if self.warden.breach and report.ending not in ("denied", "ungoverned"):
            report = Report("over_limit", note=self.warden.breach, output=report.output)
        elif self.services.failure:
            return self.services.failure
        if self.job.commit_message and report.ending not in ("denied", "ungoverned", "crashed"):
            return replace(report, undelivered=self._deliver())
        if self.layout.shared_tree and report.ending == "exited":
            return replace(report, undelivered=_account_of(self.submodules.refusals()))
        return report

    def _prepare_tree(self) -> Report | None:
        """Set-up never runs in a shared tree. It is still run, for what it puts elsewhere."""
        shared, checkout = self.stage.host.shared_tree, self.job.checkout
        self.door.fetch([checkout.commit, checkout.base, checkout.merge])
        if self.job.setup_command or not shared:
            self.tree.check_out()
        self._open_registries()
        if failure := set_up(self.stage, self.tree):
            return failure
        if shared:
            self.sandbox.move_to(Path(shared))
            self.door.tree = Path(shared)
        return None

    def _tell_what_is_missing(self) -> str:
        """Of submodules and Git LFS, to the agent and on the record. Returns what tests lack."""
        self.submodules.take_stock(are_checked_in=self.tree.may_have_submodules)
        kinds = (self.submodules, self.tree.large_files)
        missing = _sentences(*(kind.what_is_missing for kind in kinds))
        fixed = [kind.what_is_fixed for kind in kinds if self.job.harness]
        if notice := _sentences(missing, *fixed):
            self.spool.add("output", f"{notice}\n")
            prompt = f"{self.job.brief.prompt}\n\n## This work tree\n\n{notice}"
            brief = replace(self.job.brief, prompt=prompt, submodules=self.submodules.paths)
            self._write(brief)
            self.stage = replace(self.stage, job=replace(self.job, brief=brief))
        return missing

    def _lookout(self) -> AbstractContextManager[None]:
        if not (self.job.commit_message and "spawn_subtask" in self.job.brief.tools):
            return nullcontext()
        from apps.runner.lookout import Lookout

        return Lookout(self.tree, self.layout.tree, self.platform).watching()

    def _open_registries(self) -> None:
        job = self.job
        write_npm_scopes(self.layout.home, job.toolchain.variables | job.provisions.variables)
        if job.provisions.sign_ins:
            from apps.runner.signin import Doorman

            self.door.doorman = Doorman(job, self.layout, self.door.dial)

    def _deliver(self) -> str:
        try:
            if self.warden.is_out_of_disk:
                self.tree.require_room_to_copy()
            lost = self.submodules.refusals()
            bundle = self.tree.bundle(without=lost)
            if not (unruled := self.platform.put_file("bundle", bundle).get("unruled")):
                return _account_of(lost | self.tree.left_out)
            rulings = {p: self.platform.objection_to(ToolCall("file.write", p)) for p in unruled}
            if refused := {path: objection for path, objection in rulings.items() if objection}:
                bundle = self.tree.bundle(without=lost | refused)
            is_held_still = self.platform.put_file("bundle", bundle).get("unruled")
        except (Undeliverable, Rejected) as error:
            return str(error)
        if is_held_still and not refused:
            return "The policy changed as it was being delivered."
        return _account_of(refused | lost | self.tree.left_out)
