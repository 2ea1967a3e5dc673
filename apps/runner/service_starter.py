"""`service_starter.py PLAN DOOR_PORT COMMAND...`: start each service, and then become the command.

It runs in the sandbox as a lone file, under `-S`. Standard input and output are the command's
alone, and the services end with the sandbox.
"""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

_LOGS = Path("/tmp/rensei-services")
_POLL_SECONDS = 0.05
_SHOWN_BYTES = 4000


def _spawn(command: str, log: Path) -> subprocess.Popen[bytes]:
    with log.open("ab") as output:
        return subprocess.Popen(
            ["/bin/sh", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def _passes(check: str, seconds: float) -> bool:
    checking = _spawn(check, Path(os.devnull))
    try:
        return checking.wait(seconds) == 0
    except subprocess.TimeoutExpired:
        with suppress(ProcessLookupError):
            os.killpg(checking.pid, signal.SIGKILL)
        return False


def _start(name: str, command: str, ready: str, timeout_seconds: int) -> str:
    """Why the service cannot be used, or nothing. One that exits with 0 may have forked."""
    service = _spawn(command, _LOGS / f"{name}.log")
    deadline = time.monotonic() + timeout_seconds
    while not _passes(ready, deadline - time.monotonic()):
        if code := service.poll():
            return f"The service {name} exited with {code} before it was ready. Check its command."
        if time.monotonic() > deadline:
            advice = "Check its `ready` command, or raise its timeout_seconds."
            return f"The service {name} was not ready within {timeout_seconds} s. {advice}"
        time.sleep(_POLL_SECONDS)
    return ""


def _last_output(name: str) -> str:
    """In whole lines, since half of a secret would not be recognised."""
    with (_LOGS / f"{name}.log").open("rb") as log:
        if log.seek(max(0, log.seek(0, os.SEEK_END) - _SHOWN_BYTES)):
            log.readline(_SHOWN_BYTES)
        return log.read(_SHOWN_BYTES).decode(errors="replace")


def _tell_the_runner(port: int, *, complaint: str, output: str) -> None:
    with closing(HTTPConnection("127.0.0.1", port)) as door:
        door.request("POST", "/services", json.dumps({"complaint": complaint, "output": output}))
        door.getresponse().read()


def main(plan_file: str, door_port: str, *command: str) -> None:
    plan = json.loads(Path(plan_file).read_text())
    if plan["programs"]:
        os.environ["PATH"] += os.pathsep + plan["programs"]
    _LOGS.mkdir()
    complaint = output = ""
    for service in plan["services"]:
        if complaint := _start(**service):
            output = _last_output(service["name"])
            break
    _tell_the_runner(int(door_port), complaint=complaint, output=output)
    if complaint and plan["must_start"]:
        sys.exit(complaint)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
