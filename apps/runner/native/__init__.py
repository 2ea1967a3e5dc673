"""The native agent. It runs inside the sandbox and reaches everything through the door."""

import gc
import json
import os
from pathlib import Path

from apps.runner.protocol import Brief


def main(brief_path: str, notes: str) -> int:
    brief = Brief(**json.loads(Path(brief_path).read_text()))
    token = os.environ.pop("RENSEI_TOKEN")

    # A model client is mostly class definitions; collecting while they load adds half again.
    gc.disable()
    from apps.runner.native.agent import Agent
    from apps.runner.native.client import ModelClient
    from apps.runner.tools.base import Workbench
    from apps.runner.tools.notes import Notes
    from apps.runner.tools.platform import PlatformClient

    model = ModelClient(brief, url=os.environ["RENSEI_MODEL_URL"], token=token)
    gc.freeze()
    gc.enable()

    platform = PlatformClient(
        ruling_url=os.environ["RENSEI_RULING_URL"],
        mcp_url=os.environ["RENSEI_MCP_URL"],
        token=token,
    )
    bench = Workbench(platform, brief, Notes(Path(notes)))
    return 0 if Agent(bench, model).work() else 1
