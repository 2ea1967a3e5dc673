from typing import Any

import pydantic

from apps.core.agent_tools import agent_tools
from apps.core.errors import Invalid, Problem
from apps.core.validation import describe
from apps.runner.protocol import PLATFORM_SERVER, ToolCall
from apps.sessions.models import Session
from apps.sessions.services import rule


def tools_of(session: Session) -> list[str]:
    return [name for name in agent_tools if session.card and name in session.card.tools]


def call_tool(session: Session, name: str, arguments: dict[str, Any]) -> pydantic.BaseModel:
    """Ask for a ruling, and only then call the tool."""
    ruling = rule(session.id, ToolCall("mcp.call", f"{PLATFORM_SERVER}/{name}", name))
    if not ruling.allowed:
        raise Problem("denied", ruling.reason)
    tool = agent_tools[name]
    try:
        parsed = tool.arguments.model_validate(arguments)
    except pydantic.ValidationError as error:
        raise Invalid("invalid", describe(error)) from None
    return tool.call(session, parsed)
