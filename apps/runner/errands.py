"""Running a work-tree tool that an agent has called over MCP, in a sandbox beside the agent's."""

import json
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from apps.core.text import one_line
from apps.runner import process
from apps.runner.stage import Stage

MAX_AT_ONCE = 4
_FILE_TOOL_SECONDS = 900
_COMMAND_SECONDS = 4500
_MAX_OUTCOME_CHARACTERS = 1_000_000
_START = (
    "import sys; sys.path.insert(0, sys.argv[1]);"
    "from apps.runner.tools.errand import main; main(*sys.argv[2:])"
)


class Errands:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._room = threading.Semaphore(MAX_AT_ONCE)
        self._is_over = False

    @contextmanager
    def taken(self) -> Iterator[None]:
        """None outlives the block, so none writes while the tree is being delivered."""
        self._stage.door.run_errand = self._answer
        try:
            yield
        finally:
            self._is_over = True
            for _ in range(MAX_AT_ONCE):
                self._room.acquire()
            self._room.release(MAX_AT_ONCE)

    def _answer(self, reply: dict[str, Any]) -> dict[str, Any]:
        """The platform's reply holds the order, whose place the outcome takes."""
        with self._room:
            outcome = self._outcome_of(reply["result"]["structuredContent"])
        text = outcome.get("output", outcome.get("message"))
        reply["result"] |= {
            "content": [{"type": "text", "text": text}],
            "structuredContent": outcome,
            "isError": "output" not in outcome,
        }
        return reply

    def _outcome_of(self, order: dict[str, Any]) -> dict[str, str]:
        sandbox, spool = self._stage.sandbox, self._stage.spool
        places = [sandbox.library, sandbox.inbox / "brief.json", sandbox.notes]
        argv = [sys.executable, "-I", "-c", _START, *map(str, places)]
        seconds = _COMMAND_SECONDS if order["runs_commands"] else _FILE_TOOL_SECONDS
        deadline, tail = time.monotonic() + seconds, process.Tail(_MAX_OUTCOME_CHARACTERS)

        def should_stop() -> bool:
            is_over = self._is_over or spool.stop_requested or spool.fenced
            return is_over or time.monotonic() > deadline

        if should_stop():
            return {"code": "stopped", "message": "The session is ending, so nothing was done."}
        with NamedTemporaryFile("w", dir=sandbox.layout.root, suffix=".order") as file:
            json.dump(order, file)
            file.flush()
            command = sandbox.second_command(argv, with_services=order["runs_commands"])
            code = process.run(
                command, on_output=tail.add, should_stop=should_stop, stdin=Path(file.name)
            )
        if code is None:
            return {"code": "stopped", "message": "The tool was stopped before it had finished."}
        return _outcome_in(tail.text)


def _outcome_in(printed: str) -> dict[str, str]:
    """A command that the tool ran could have written there too, so nothing is taken on trust."""
    with suppress(ValueError, RecursionError):
        match json.loads(printed.rstrip().rpartition("\n")[2]):
            case {"output": str(output)}:
                return {"output": output}
            case {"code": str(code), "message": str(message)}:
                return {"code": code, "message": message}
    return {"code": "tool_failed", "message": f"The tool failed: {one_line(printed[-500:], 500)}"}
