import json
import sys
import time
from functools import partial
from typing import Any

from apps.runner.door import Knock
from apps.runner.harnesses.base import Harness, run_unattended
from apps.runner.output import EventOutput
from apps.runner.protocol import Report
from apps.runner.resting import rest
from apps.runner.stage import Stage

_TICK_SECONDS = 0.05
_START = (
    "import sys; sys.path.insert(0, sys.argv[1]);"
    "from apps.runner.native import main; sys.exit(main(*sys.argv[2:]))"
)


class NativeHarness(Harness):
    """Our own agent, which asks for a ruling before each tool call."""

    can_be_paused = True
    runs_our_tools = True

    def work(self, stage: Stage) -> Report:
        stage.door.routes["mail"] = partial(_mail, stage)
        sandbox = stage.sandbox
        places = map(str, [sandbox.library, sandbox.inbox / "brief.json", sandbox.notes])
        return run_unattended(stage, [sys.executable, "-I", "-c", _START, *places], EventOutput)


def _mail(stage: Stage, knock: Knock) -> dict[str, Any]:
    """It asks between its steps, so this is also where it waits for a person to hand back."""
    has_rested = False
    if json.loads(knock.body) == {"resting": True}:
        has_rested = rest(stage, tick=lambda: time.sleep(_TICK_SECONDS))
    _wait_for_the_pen(stage)
    stage.spool.catch_up()
    return {"mail": list(iter(stage.spool.mail.take, None)), "has_rested": has_rested}


def _wait_for_the_pen(stage: Stage) -> None:
    if stage.pen.is_held:
        stage.spool.add("steering", "A person has paused the agent.")
        while stage.pen.is_held:
            time.sleep(_TICK_SECONDS)
        stage.spool.add("steering", "They have handed back.")
