import sys
from pathlib import Path

from apps.runner.harnesses.base import Harness
from apps.runner.output import EventOutput
from apps.runner.protocol import Job

_START = (
    "import sys; sys.path.insert(0, sys.argv[1]);"
    "from apps.runner.native import main; sys.exit(main(sys.argv[2]))"
)


class NativeHarness(Harness):
    """Our own agent, which asks for a ruling before each tool call."""

    needs_model = True
    needs_command = False
    ruled_on = "every_tool_call"
    output = EventOutput

    def argv(self, job: Job, *, library: Path, inbox: Path) -> list[str]:
        return [sys.executable, "-I", "-c", _START, str(library), str(inbox / "brief.json")]
