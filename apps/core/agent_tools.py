"""The tools that the platform itself offers to agents. The doors serve what is registered."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from apps.core.registry import Registry


@dataclass(frozen=True)
class AgentTool:
    description: str
    arguments: type[BaseModel]
    call: Callable[[Any, Any], BaseModel]
    """Takes the calling session and the parsed arguments."""


agent_tools: Registry[AgentTool] = Registry("tool")
