from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path

from apps.runner import result
from apps.runner.output import PlainOutput
from apps.runner.protocol import Gap, Report, Wire
from apps.runner.stage import Stage


class Harness(ABC):
    wires: tuple[Wire, ...] = tuple(Wire)
    """The wire formats that it speaks, the one that it speaks best first."""
    ruled_on = "every_tool_call"
    """What Cedar gets to rule on. It is written on the session record."""
    gaps: tuple[Gap, ...] = ()
    needs_model = True
    needs_command = False
    takes_plugins = False
    can_be_steered = True

    def is_installed(self, folder: Path) -> bool:
        return True

    @abstractmethod
    def work(self, stage: Stage) -> Report:
        """Take the agent from its prompt to its end."""


def run_unattended(stage: Stage, argv: list[str], output: type[PlainOutput]) -> Report:
    """Run an agent that reads its prompt, works, and exits."""
    job, sandbox = stage.job, stage.sandbox
    variables = {
        "RENSEI_WORK_TYPE": job.brief.work_type,
        "RENSEI_ATTEMPT": str(job.brief.attempt),
        "RENSEI_TOKEN": job.agent_token,
        "RENSEI_RESULT": str(sandbox.outbox / result.FILE_NAME),
        "RENSEI_FILES": str(sandbox.inbox),
    }
    command, prompt = sandbox.command(argv, variables), sandbox.layout.inbox / "prompt.md"
    return with_result(stage, stage.run(command, output, prompt))


def with_result(stage: Stage, report: Report) -> Report:
    """The report, with any verdict that the agent left in `RENSEI_RESULT`."""
    if report.ending != "exited":
        return report
    claim = result.read(stage.sandbox.layout.outbox)
    return replace(report, verdict=claim.verdict, summary=claim.summary, note=claim.complaint)
