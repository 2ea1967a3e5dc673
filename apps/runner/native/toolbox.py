"""The tools that the model is shown."""

import re
from typing import Any

from pydantic_ai.tools import ToolDefinition

from apps.runner.native.finish import Finish
from apps.runner.tools.base import Workbench
from apps.runner.tools.registry import SHORT_TOOLS, WORK_TREE_TOOLS, tools_named


def definitions_for(bench: Workbench) -> list[ToolDefinition]:
    brief = bench.brief
    described = {
        name: (tool.description(), tool.parameters())
        for name, tool in (tools_named(brief.tools) | {"finish": Finish}).items()
    }
    if set(brief.tools) - {*SHORT_TOOLS, *WORK_TREE_TOOLS, "finish"}:
        for tool in bench.platform.tools():
            described.setdefault(tool["name"], (tool["description"], tool["inputSchema"]))
    return [
        ToolDefinition(
            name=name,
            description=_first_sentence(description) if brief.sparse else description,
            parameters_json_schema=_bare(schema) if brief.sparse else schema,
        )
        for name, (description, schema) in described.items()
    ]


def _first_sentence(text: str) -> str:
    return re.split(r"(?<=\.) ", text, maxsplit=1)[0]


def _bare(schema: dict[str, Any]) -> dict[str, Any]:
    """Without its help. An argument may itself be named `description`."""
    bare = {key: value for key, value in schema.items() if key != "description"}
    if "properties" in bare:
        bare["properties"] = {name: _bare(each) for name, each in bare["properties"].items()}
    if "items" in bare:
        bare["items"] = _bare(bare["items"])
    return bare
