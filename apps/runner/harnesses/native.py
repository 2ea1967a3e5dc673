import sys

from apps.runner.harnesses.base import Harness, run_unattended
from apps.runner.output import EventOutput
from apps.runner.protocol import Report
from apps.runner.stage import Stage

_START = (
    "import sys; sys.path.insert(0, sys.argv[1]);"
    "from apps.runner.native import main; sys.exit(main(sys.argv[2]))"
)


class NativeHarness(Harness):
    """Our own agent, which asks for a ruling before each tool call."""

    def work(self, stage: Stage) -> Report:
        take = stage.spool.mail.take
        stage.door.routes["steering"] = lambda knock: {"steering": list(iter(take, None))}
        places = [str(stage.sandbox.library), str(stage.sandbox.inbox / "brief.json")]
        return run_unattended(stage, [sys.executable, "-I", "-c", _START, *places], EventOutput)
