from typing import Any

import pydantic

from apps.core.agent_tools import agent_tools
from apps.core.errors import Refusal
from apps.core.unit import record_refusal
from apps.core.validation import shaped
from apps.core.wakeups import Wait
from apps.doors.work_tree import errand_for
from apps.runner.tools.registry import WORK_TREE_TOOLS
from apps.swarm.callers import Caller


def call_tool(
    caller: Caller, name: str, arguments: dict[str, Any]
) -> pydantic.BaseModel | Wait[Any]:
    """Ask for a ruling, and only then call the tool."""
    caller.require_tool(name)
    given = {name: value for name, value in arguments.items() if value is not None}
    if name in WORK_TREE_TOOLS:
        return errand_for(name, given)
    tool = agent_tools[name]
    try:
        return tool.call(caller, shaped(given, tool.arguments))
    except Refusal as refusal:  # A service has recorded its own. This is for those of a read.
        record_refusal(caller, name, refusal)
        raise
