"""The tools that the platform itself offers to agents. The doors serve what is registered."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import cleandoc
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict

from apps.core.registry import Registry
from apps.core.schemas import plain_schema
from apps.core.wakeups import Wait

F = TypeVar("F", bound=Callable[[Any, Any], BaseModel | Wait[Any]])


class Arguments(BaseModel):
    """Keep them flat: not every provider follows a reference in a tool's schema."""

    model_config = ConfigDict(extra="forbid", json_schema_extra=plain_schema)


@dataclass(frozen=True)
class AgentTool:
    description: str
    arguments: type[BaseModel]
    call: Callable[[Any, Any], BaseModel | Wait[Any]]
    needs_a_session: bool = False


agent_tools: Registry[AgentTool] = Registry("tool")


def agent_tool(function: F, *, needs_a_session: bool = False) -> F:
    """Offer `function(caller, arguments)` under its own name. Agents are shown its docstring."""
    description = " ".join(cleandoc(function.__doc__ or "").split())
    tool = AgentTool(description, get_type_hints(function)["arguments"], function, needs_a_session)
    agent_tools.register(function.__name__, tool)
    return function


def session_tool(function: F) -> F:
    """A tool that an outside coordinator is not offered."""
    return agent_tool(function, needs_a_session=True)
