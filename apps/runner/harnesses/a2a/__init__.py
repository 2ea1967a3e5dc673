"""An agent that works elsewhere. The runner calls it over A2A, and starts no sandbox."""

from apps.runner.harnesses.base import Harness
from apps.runner.protocol import Gap, Report
from apps.runner.stage import Stage


class A2AHarness(Harness):
    wires = ()
    ruled_on = "connections"
    gaps = (Gap.WORKS_ELSEWHERE,)
    needs_model = False

    def work(self, stage: Stage) -> Report:
        from apps.runner.harnesses.a2a.call import call  # The SDK is slow to import.

        return call(stage)
