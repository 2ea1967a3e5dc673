from typing import Any

import pydantic

from apps.core.agent_tools import agent_tools
from apps.core.errors import Refusal
from apps.core.unit import record_refusal
from apps.core.validation import shaped
from apps.core.wakeups import Wait
from apps.swarm.callers import Caller


def call_tool(
    caller: Caller, name: str, arguments: dict[str, Any]
) -> pydantic.BaseModel | Wait[Any]:
    """Ask for a ruling, and only then call the tool."""
    caller.require_tool(name)
    tool = agent_tools[name]
    given = {name: value for name, value in arguments.items() if value is not None}
    try:
        return tool.call(caller, shaped(given, tool.arguments))
    except Refusal as refusal:  # A service has recorded its own. This is for those of a read.
        record_refusal(caller, name, refusal)
        raise
