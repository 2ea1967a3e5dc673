"""One call of one tool, in a process of its own, for an agent that called it over MCP."""

import json
import os
import sys
from pathlib import Path

from apps.core.text import storable
from apps.runner.protocol import Brief
from apps.runner.tools.base import Workbench
from apps.runner.tools.notes import Notes
from apps.runner.tools.platform import PlatformClient, ToolError
from apps.runner.tools.registry import WORK_TREE_TOOLS


def main(brief_path: str, notes: str) -> None:
    """The order comes on standard input, and the last line of standard output is the outcome."""
    order = json.load(sys.stdin)
    platform = PlatformClient(
        ruling_url=os.environ["RENSEI_RULING_URL"],
        mcp_url=os.environ["RENSEI_MCP_URL"],
        token="the-door-holds-the-token",
    )
    bench = Workbench(
        platform, Brief(**json.loads(Path(brief_path).read_text())), Notes(Path(notes))
    )
    try:
        tool = WORK_TREE_TOOLS[order["tool"]].model_validate(order["arguments"])
        outcome = {"output": storable(tool.outcome(bench))}
    except ToolError as error:
        outcome = {"code": error.code, "message": storable(str(error))}
    print(f"\n{json.dumps(outcome)}")
