from abc import ABC, abstractmethod
from pathlib import Path

from apps.runner.output import PlainOutput
from apps.runner.protocol import Job, ToolCall


class Harness(ABC):
    needs_model: bool
    needs_command: bool
    ruled_on: str
    """What Cedar gets to rule on. It is written on the session record."""
    output: type[PlainOutput]

    @abstractmethod
    def argv(self, job: Job, *, library: Path, inbox: Path) -> list[str]:
        """The command line, given where our code and the brief appear in the sandbox."""

    def opening_call(self, job: Job) -> ToolCall | None:
        """What must be allowed before the program starts."""
        return None
