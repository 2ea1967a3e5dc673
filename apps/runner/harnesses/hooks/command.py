"""The hook of Claude Code and Codex: `command.py claude|codex`. Alone, it only checks in.

It runs in the sandbox as a lone file. Exit code 2 with a reason blocks the call in both.
"""

import json
import os
import sys
from http.client import HTTPConnection

_ALLOW = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}
_YES = {"claude": json.dumps(_ALLOW), "codex": "{}", "": ""}


def ask(question: dict[str, object]) -> str | None:
    """The objection, or None on a plain yes."""
    address = os.environ["RENSEI_GATE_URL"].split("/")[2]
    gate = HTTPConnection(address, timeout=float(os.environ["RENSEI_GATE_SECONDS"]))
    gate.request("POST", "/gate", json.dumps(question))
    answer = json.load(gate.getresponse())
    return None if answer["allowed"] is True else answer["reason"]


def main(harness: str = "") -> int:
    try:
        if harness:
            call = json.load(sys.stdin)
            objection = ask(
                {"id": call["tool_use_id"], "tool": call["tool_name"], "input": call["tool_input"]}
            )
        else:
            objection = ask({"loaded": True})
    except Exception as error:
        objection = f"No ruling could be had, so nothing was done ({error!r})."
    if objection is None:
        print(_YES[harness], end="")
        return 0
    print(objection, file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
