"""Starting and stopping a stack from outside it."""

import json
import os
import signal
import subprocess
import sys

from apps.core.errors import Problem
from apps.core.filelocks import is_held
from apps.runner.layout import Layout
from rensei.home import Home
from rensei.stack import processes
from rensei.stack.supervisor import listen, stop_processes

_PATIENCE_SECONDS = 120


def require_free_port(home: Home, port: int | None) -> None:
    """Before anything is made. What a killed supervisor left on its own port is cleared later."""
    if port is not None and port != home.state().get("port"):
        listen(port).close()


def wait_until_settled(home: Home) -> bool:
    """Another command may be starting or stopping the stack. Returns whether it is then ready."""
    processes.wait_until(
        lambda: home.is_ready() or not home.is_supervised(), seconds=_PATIENCE_SECONDS
    )
    return home.is_ready()


def start_detached(home: Home, *, port: int | None) -> None:
    """Returns once the stack is ready."""
    home.create()
    with (home.logs / "supervisor.log").open("ab") as log:
        supervisor = subprocess.Popen(
            [sys.executable, "-I", "-m", "rensei.stack", "" if port is None else str(port)],
            env={**os.environ, "RENSEI_HOME": str(home.path)},
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    assert supervisor.stdout is not None
    try:
        with supervisor.stdout as pipe:
            answer = pipe.readline()
    except KeyboardInterrupt:
        supervisor.terminate()
        supervisor.wait()
        raise
    if not answer:
        raise Problem("start_failed", f"Rensei could not start. See {log.name}.")
    failure = json.loads(answer)
    if failure and not (failure["code"] == "already_up" and wait_until_settled(home)):
        raise Problem(**failure)


def stop(home: Home) -> None:
    if supervisor := processes.find(home.state().get("supervisor")):
        supervisor.send_signal(signal.SIGTERM)
        processes.wait_until(lambda: not home.is_supervised(), seconds=_PATIENCE_SECONDS)
    stop_processes(home.state())


def live_runners(home: Home) -> int:
    return sum(is_held(Layout(area).lock) for area in home.path.glob("work/*"))
