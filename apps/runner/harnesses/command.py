from pathlib import Path

from apps.runner.harnesses.base import Harness
from apps.runner.output import PlainOutput
from apps.runner.protocol import Job, ToolCall


class CommandHarness(Harness):
    """Any program as an agent. What it does once started, only the sandbox limits."""

    needs_model = False
    needs_command = True
    ruled_on = "whole_command"
    output = PlainOutput

    def argv(self, job: Job, *, library: Path, inbox: Path) -> list[str]:
        return ["/bin/sh", "-c", job.command]

    def opening_call(self, job: Job) -> ToolCall:
        return ToolCall("shell.run", job.command)
