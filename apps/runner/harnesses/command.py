from apps.runner.harnesses.base import Harness, agent_command, run_attended, run_unattended
from apps.runner.output import PlainOutput
from apps.runner.protocol import Gap, Report, ToolCall
from apps.runner.stage import Stage


class CommandHarness(Harness):
    """Any program as an agent. What it does once started, only the sandbox limits."""

    ruled_on = "whole_command"
    gaps = (Gap.WHOLE_COMMAND,)
    can_be_steered = False
    has_a_terminal = True
    needs_model = False
    needs_command = True

    def work(self, stage: Stage) -> Report:
        if objection := stage.platform.objection_to(ToolCall("shell.run", stage.job.command)):
            return Report("denied", note=objection)
        argv = ["/bin/sh", "-c", stage.job.command]
        if stage.job.interactive:
            return run_attended(stage, agent_command(stage, argv))
        return run_unattended(stage, argv, PlainOutput)
