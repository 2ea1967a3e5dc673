"""Tools that run commands."""

import os
import shutil
import time

from pydantic import Field

from apps.core.text import clip
from apps.runner import process
from apps.runner.protocol import ToolCall
from apps.runner.tools.base import MAX_RESULT_CHARACTERS, Tool, Workbench
from apps.runner.tools.names import short_name
from apps.runner.tools.platform import ToolError

MAX_SECONDS = 3600
_MAX_OUTPUT_CHARACTERS = 200_000


def run_in_shell(command: str, seconds: int) -> tuple[str, bool]:
    """What it printed and how it ended, and whether it succeeded. It must have been ruled on."""
    deadline = time.monotonic() + seconds
    tail = process.Tail(_MAX_OUTPUT_CHARACTERS)
    code = process.run(
        process.Command([shutil.which("bash") or "/bin/sh", "-c", command], os.environ),
        on_output=tail.add,
        should_stop=lambda: time.monotonic() > deadline,
    )
    ending = f"Stopped after {seconds} s" if code is None else f"Exit code {code}"
    return f"{clip(tail.text, MAX_RESULT_CHARACTERS)}\n[{ending}]", code == 0


class Runner(Tool):
    runs_commands = True

    def run(self, bench: Workbench, command: str, seconds: int) -> str:
        bench.platform.require(ToolCall("shell.run", command, short_name(self.tool_name())))
        return run_in_shell(command, seconds)[0]


class RunCommand(Runner):
    """Run a shell command in the repository's root. It has no network and no input."""

    command: str
    timeout_seconds: int = Field(default=300, ge=1, le=MAX_SECONDS)

    def perform(self, bench: Workbench) -> str:
        return self.run(bench, self.command, self.timeout_seconds)


class RunTests(Runner):
    """Run the project's own test command on the files as they now are."""

    timeout_seconds: int = Field(default=600, ge=1, le=MAX_SECONDS)

    def perform(self, bench: Workbench) -> str:
        if not bench.brief.test_command.strip():
            message = "This environment has no test command. A project admin can set one."
            raise ToolError(message, code="no_test_command")
        return self.run(bench, bench.brief.test_command, self.timeout_seconds)
