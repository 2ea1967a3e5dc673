"""What a coordinator's program starts: `python -m rensei.coordinators ROLE CONNECTION_FILE`."""

import asyncio
import sys
from pathlib import Path

from apps.core.errors import Problem
from rensei.coordinators import bridge, ladder
from rensei.coordinators.connection import Connection
from rensei.coordinators.door import Door

ROLES = {
    "tools": bridge.serve_tools,
    "channel": bridge.serve_tools_and_channel,
    "monitor": ladder.monitor,
    "stop": ladder.stop_hook,
}


def main(role: str, path: str) -> None:
    try:
        asyncio.run(ROLES[role](Door(lambda: Connection.in_force(Path(path)))))
    except Problem as problem:
        sys.exit(problem.message)  # Not code 2, which would keep Claude Code from ending its turn.


if __name__ == "__main__":
    main(*sys.argv[1:])
