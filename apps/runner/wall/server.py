"""`python -I -m apps.runner.wall.server MEETING_FOLDER SCRATCH...`: a container's first process.

It runs the commands that the runner sends, and lives for as long as the runner does. Each command
has a minder, which adopts whatever the command leaves behind. So when a minder ends, the children
that fall to this process are that command's strays, and are killed.
"""

import ctypes
import json
import os
import select
import shutil
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from apps.runner.wall import MEETING_PLACE, MEETING_SECONDS

_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 4, 36
_NOT_FOUND = 127
_prctl = ctypes.CDLL(None).prctl


def _exit_code(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def _mind(client: socket.socket) -> int:
    _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for stream, descriptor in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(descriptor, stream)
        os.close(descriptor)
    order = json.loads(client.makefile("rb").readline())
    argv, variables = order["argv"], {**os.environ, **order["variables"]}
    ignored_here = [signal.SIGPIPE, signal.SIGXFSZ]
    try:
        command = os.posix_spawn(argv[0], argv, variables, setsid=True, setsigdef=ignored_here)
    except OSError as error:
        os.write(2, f"{argv[0]} could not start: {error.strerror}.\n".encode())
        return _NOT_FOUND
    while (ended := os.wait())[0] != command:
        pass
    return _exit_code(ended[1])


def _become_a_minder(client: socket.socket) -> NoReturn:
    code = 128 + signal.SIGKILL
    try:
        signal.set_wakeup_fd(-1)
        code = _mind(client)
    finally:
        os._exit(code)


def _children_by_parent() -> dict[int, list[int]]:
    children: dict[int, list[int]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError):
            after_the_name = Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2]
            children.setdefault(int(after_the_name.split()[1]), []).append(int(pid))
    return children


def _empty(folder: Path) -> None:
    for path in folder.iterdir():
        with suppress(OSError):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink()


class Server:
    def __init__(self, runner: socket.socket, listener: socket.socket, scratch: list[Path]) -> None:
        self._runner, self._listener, self._scratch = runner, listener, scratch
        self._clients: dict[int, socket.socket] = {}
        """By the process id of the minder."""
        self._deaths, tell = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(tell, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._poll = select.poll()
        for each in (runner.fileno(), listener.fileno(), self._deaths):
            self._poll.register(each, select.POLLIN)

    def serve(self) -> None:
        while True:
            ready = dict(self._poll.poll())
            if self._deaths in ready:
                os.read(self._deaths, 4096)
            for minder, client in list(self._clients.items()):
                if has_hung_up := client.fileno() in ready:
                    os.kill(minder, signal.SIGKILL)
                ended, status = os.waitpid(minder, 0 if has_hung_up else os.WNOHANG)
                if ended:
                    self._finish(minder, _exit_code(status))
            if self._runner.fileno() in ready:
                if not (question := self._runner.recv(1)):
                    return
                self._runner.sendall(question)  # Every command that it had ended is now gone.
            if self._listener.fileno() in ready:
                self._begin(self._listener.accept()[0])

    def _begin(self, client: socket.socket) -> None:
        try:
            minder = os.fork()
        except OSError:  # The container is at its limit of processes.
            client.close()
            return
        if minder == 0:
            _become_a_minder(client)
        self._clients[minder] = client
        self._poll.register(client, select.POLLHUP)

    def _finish(self, minder: int, code: int) -> None:
        with self._clients.pop(minder) as client:
            self._poll.unregister(client)
            while self._kill_strays():
                pass
            for folder in [] if self._clients else self._scratch:
                _empty(folder)
            with suppress(OSError):
                client.send(bytes([code]))

    def _kill_strays(self) -> bool:
        """Says whether there were any. Their children are killed too, before they can multiply."""
        children = _children_by_parent()
        strays = [pid for pid in children.pop(os.getpid(), []) if pid not in self._clients]
        doomed = list(strays)
        for pid in doomed:
            doomed += children.pop(pid, [])
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for pid in strays:
            os.waitpid(pid, 0)
        return bool(strays)


def _meet_the_runner(place: Path) -> socket.socket:
    deadline = time.monotonic() + MEETING_SECONDS
    while not place.exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    runner = socket.socket(socket.AF_UNIX)
    runner.connect(str(place))
    return runner


def main(meeting_folder: str, *scratch: str) -> None:
    # Commands run as this user. They can neither trace an undumpable process, nor send a
    # container's first process a signal for which it has no handler.
    _prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        runner = _meet_the_runner(Path(meeting_folder, MEETING_PLACE))
        [listener] = socket.recv_fds(runner, 1, 1)[1]
        os.set_inheritable(listener, False)
        Server(runner, socket.socket(fileno=listener), list(map(Path, scratch))).serve()
    except (OSError, ValueError) as error:
        sys.exit(f"The runner is gone, or never came: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
