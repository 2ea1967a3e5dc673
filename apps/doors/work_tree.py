"""The work-tree tools at the MCP door. The platform rules on a call, and the runner runs it."""

from typing import Any

from pydantic import BaseModel

from apps.core.validation import shaped
from apps.runner.harnesses import HARNESSES
from apps.runner.protocol import shares_a_tree
from apps.runner.tools.names import with_equivalents
from apps.runner.tools.registry import WORK_TREE_TOOLS
from apps.swarm.callers import Caller


class Errand(BaseModel):
    """An order to the runner. Only a caller that has come round its runner's door sees one."""

    tool: str
    arguments: dict[str, Any]
    runs_commands: bool
    code: str = "no_runner"
    message: str = "Nothing was done. Call this tool from the sandbox, at RENSEI_MCP_URL."


def tools_offered_to(caller: Caller) -> list[str]:
    """In a shared tree a harness gets ours beside its own, since only ours claim by entity."""
    if caller.session is None or (harness := HARNESSES[caller.session.harness]).runs_our_tools:
        return []
    held = with_equivalents(caller.session.tools)
    covered = frozenset() if shares_a_tree(held) else harness.covers
    return [name for name in WORK_TREE_TOOLS if name in held and name not in covered]


def errand_for(name: str, arguments: dict[str, Any]) -> Errand:
    tool = WORK_TREE_TOOLS[name]
    shaped(arguments, tool)
    return Errand(tool=name, arguments=arguments, runs_commands=tool.runs_commands)
