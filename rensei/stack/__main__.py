"""The detached supervisor. Standard output gets one line: how the start went."""

import json
import os
import sys

from apps.core.errors import Problem
from rensei.home import Home
from rensei.stack.supervisor import Supervisor


def _answer(outcome: dict[str, str]) -> None:
    with open(sys.stdout.fileno(), "w", closefd=False) as pipe:
        print(json.dumps(outcome), file=pipe)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())


def main(port: str = "") -> None:
    try:
        Supervisor(Home.current(), port=int(port) if port else None).run(lambda: _answer({}))
    except Problem as problem:
        _answer(problem.as_json())


if __name__ == "__main__":
    main(*sys.argv[1:])
