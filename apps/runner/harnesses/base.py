from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from apps.runner import result
from apps.runner.output import PlainOutput
from apps.runner.process import Command
from apps.runner.protocol import Gap, Report, Wire
from apps.runner.stage import Stage
from apps.runner.terminal.pty import run_in_terminal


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
    can_be_paused = False
    runs_our_tools = False
    """Whether it runs the work-tree tools itself. Any other calls them over MCP."""
    covers: frozenset[str] = frozenset()
    """The work-tree tools whose job its own tools do."""
    has_a_terminal = False
    """Whether a person can drive it in an interactive session."""

    def is_installed(self, folder: Path) -> bool:
        return True

    @abstractmethod
    def work(self, stage: Stage) -> Report:
        """Take the agent from its prompt to its end."""


def agent_command(stage: Stage, argv: list[str]) -> Command:
    job, sandbox = stage.job, stage.sandbox
    variables = {
        "RENSEI_WORK_TYPE": job.brief.work_type,
        "RENSEI_ATTEMPT": str(job.brief.attempt),
        "RENSEI_TOKEN": job.agent_token,
        "RENSEI_RESULT": str(sandbox.outbox / result.FILE_NAME),
        "RENSEI_FILES": str(sandbox.inbox),
    }
    return sandbox.command(argv, variables)


def run_unattended(stage: Stage, argv: list[str], output: type[PlainOutput]) -> Report:
    """Run an agent that reads its prompt, works, and exits."""
    prompt = stage.sandbox.layout.inbox / "prompt.md"
    return with_result(stage, stage.run(agent_command(stage, argv), output, prompt))


def run_attended(
    stage: Stage, command: Command, *, takes_keys: Callable[[], bool] = lambda: True
) -> Report:
    """Let a person drive a program. To finish, or to leave it cleanly, is to say that it passed."""
    is_over, has_finished = stage.watch(PlainOutput(stage.spool, stage.redact)), False

    def should_stop() -> bool:
        nonlocal has_finished
        has_finished = stage.pen.asks_for("finish")
        return has_finished or is_over()

    code = run_in_terminal(stage, command, should_stop=should_stop, takes_keys=takes_keys)
    report = with_result(stage, stage.report_on(0 if has_finished else code, ""))
    if report.exit_code == 0 and not (report.verdict or report.note):
        return replace(report, verdict="passed", summary="A person did this at the terminal.")
    return report


def with_result(stage: Stage, report: Report) -> Report:
    """The report, with any verdict that the agent left in `RENSEI_RESULT`."""
    if report.ending != "exited":
        return report
    claim = result.read(stage.sandbox.layout.outbox)
    return replace(
        report, verdict=claim.verdict, summary=claim.summary, data=claim.data, note=claim.complaint
    )
