"""The runner's end of a harness's hook: it gets the rulings, and remembers what they allowed."""

import json
import os
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from apps.runner.door import Knock
from apps.runner.harnesses.adapter import Adapter, called
from apps.runner.protocol import PLATFORM_SERVER, ToolCall
from apps.runner.stage import Stage

_MAX_LINKS = 40
_FINISH = ToolCall("mcp.call", f"{PLATFORM_SERVER}/finish")


class Ungoverned(Exception):
    """The gate does not hold, and the session must end."""


class Gate:
    def __init__(self, stage: Stage, adapter: Adapter) -> None:
        self._stage = stage
        self._adapter = adapter
        self.hook_is_loaded = False
        self.serves_a_tui = False
        self.allowed: set[str] = set()
        """The harness's own id for each call."""
        self.verdicts: dict[str, int] = {}
        """Those among them that call `finish`, with how many messages the model had been shown."""

    def answer(self, knock: Knock) -> dict[str, Any]:
        match json.loads(knock.body):
            case {"loaded": True}:
                self.hook_is_loaded = True
                return {"allowed": True}
            case {"id": str(call_id), "tool": str(tool), "input": dict(arguments)} if (
                len(call_id) < 1000
            ):
                calls = [self._resolved(call) for call in self._adapter.calls(tool, arguments)]
            case _:
                raise ValueError("The gate takes an id, a tool and its input.")
        if self.serves_a_tui:  # It does not report its calls, as a headless program does.
            self._stage.spool.add("tool_call", called(tool, arguments).text)
        elif self._stage.pen.is_held:
            return {"allowed": False, "reason": "A person has paused you, so nothing was done."}
        # MCP calls are ruled on as they pass the door, which holds for `curl` too.
        for call in calls:
            if call.action != "mcp.call" and (objection := self._stage.platform.objection_to(call)):
                if self.serves_a_tui:
                    self._stage.spool.add("error", objection)
                return {"allowed": False, "reason": objection}
        self.allowed.add(call_id)
        if _FINISH in calls:
            self._stage.spool.catch_up()  # After a verdict, a peer's message is no longer sent.
            self.verdicts[call_id] = self._stage.spool.mail.shown
        return {"allowed": True}

    def _resolved(self, call: ToolCall) -> ToolCall:
        if not call.action.startswith("file."):
            return call
        sandbox = self._stage.sandbox
        return replace(call, target=resolve(call.target, sandbox.tree, sandbox.layout.tree))


def resolve(path: str, tree: Path, on_host: Path) -> str:
    """Where a path leads in the sandbox, so that a link cannot stand in for its target.

    Relative to the tree if it is inside. `on_host` is the tree as the runner sees it.
    """
    if path.startswith(("~", "@", "file:")):  # Some harnesses expand these.
        return f"/{path}"
    here, links = PurePosixPath("/"), 0
    ahead = list((tree / path).parts)
    while ahead:
        part = ahead.pop(0)
        here = here.parent if part == ".." else here / part
        if here.is_relative_to(tree) and os.path.islink(link := on_host / here.relative_to(tree)):
            if (links := links + 1) > _MAX_LINKS:
                return "/"
            here, ahead = here.parent, [*link.readlink().parts, *ahead]
    return str(here.relative_to(tree) if here.is_relative_to(tree) else here)
