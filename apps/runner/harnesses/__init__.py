"""The programs that can act as an agent, and how the runner drives each."""

from apps.runner.harnesses.a2a import A2AHarness
from apps.runner.harnesses.antigravity import Antigravity
from apps.runner.harnesses.base import Harness
from apps.runner.harnesses.claude import ClaudeCode
from apps.runner.harnesses.codex import Codex
from apps.runner.harnesses.command import CommandHarness
from apps.runner.harnesses.driver import DrivenHarness
from apps.runner.harnesses.native import NativeHarness
from apps.runner.harnesses.opencode import OpenCode
from apps.runner.harnesses.pi import Pi
from apps.runner.protocol import OUTSIDE_HARNESS

DRIVEN = {
    "claude": DrivenHarness(ClaudeCode),
    "codex": DrivenHarness(Codex),
    "pi": DrivenHarness(Pi),
    "opencode": DrivenHarness(OpenCode),
    "antigravity": DrivenHarness(Antigravity),
}
HARNESSES: dict[str, Harness] = {
    "native": NativeHarness(),
    "command": CommandHarness(),
    **DRIVEN,
    OUTSIDE_HARNESS: A2AHarness(),
}
