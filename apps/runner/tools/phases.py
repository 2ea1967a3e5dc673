"""Moving between phases. The gates are the platform's; what they need is measured here."""

from typing import Literal

from pydantic import Field

from apps.runner.protocol import Advance, ToolCall
from apps.runner.tools.base import Tool, Workbench
from apps.runner.tools.names import short_name
from apps.runner.tools.platform import ToolError
from apps.runner.tools.running import MAX_SECONDS, run_in_shell
from apps.runner.tools.tree import paths_from

_MAX_PATHS_REPORTED = 5000


class AdvancePhase(Tool):
    """Go to another phase: `verify` runs the tests, and `complete` takes a verify that passed.

    To change more after a verify, go back to `execute`.
    """

    runs_commands = True

    to: Literal["plan", "execute", "verify", "complete"]
    command: str = Field(default="", description="To verify with, in place of the test command.")
    timeout_seconds: int = Field(default=600, ge=1, le=MAX_SECONDS)

    def perform(self, bench: Workbench) -> str:
        if self.to != "verify":
            return bench.platform.advance(Advance(self.to))
        if command := self.command.strip() or bench.brief.test_command.strip():
            # A command of the agent's choosing takes the tool that runs any command.
            tool = short_name("run_command") if self.command.strip() else self.tool_name()
            bench.platform.require(ToolCall("shell.run", command, tool))
        bench.platform.advance(Advance("verify", _changed_paths(bench), _has_edited(bench)))

        output, passed = "[This environment has no test command, so nothing was run.]", True
        if command:
            output, passed = run_in_shell(command, self.timeout_seconds)
        said = f"{output}\n{bench.platform.advance(Advance('verify', passed=passed))}"
        if not passed:
            raise ToolError(said, code="verify_failed")
        return said


def _changed_paths(bench: Workbench) -> list[str]:
    changed = paths_from("diff", "--no-renames", "--name-only", "-z", bench.brief.start, "--")
    new = paths_from("ls-files", "-oz", "--exclude-standard")
    return [*changed, *new][:_MAX_PATHS_REPORTED]


def _has_edited(bench: Workbench) -> bool:
    journals = map(bench.notes.edits_of, bench.notes.edited_paths())
    return any(edits[0].before != edits[-1].after for edits in journals)
