"""The programs that can act as an agent, and how the runner starts each."""

from apps.runner.harnesses.base import Harness
from apps.runner.harnesses.command import CommandHarness
from apps.runner.harnesses.native import NativeHarness

HARNESSES: dict[str, Harness] = {"native": NativeHarness(), "command": CommandHarness()}
