"""Starting runners from a process that has already imported their code, which is most of a start.

`python -I -m apps.runner DESCRIPTOR` waits on that socket, and forks for each request. It never
sees a job, and ends with the process that started it. Its runners go on.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence

_INHERITED = ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR")
_START_SECONDS = 60


class Nursery:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._line: socket.socket | None = None

    def open(self) -> socket.socket:
        """Called ahead of time, it spares the first session the wait."""
        if self._line is None:
            ours, theirs = socket.socketpair()
            variables = {name: os.environ[name] for name in _INHERITED if name in os.environ}
            with theirs:
                process = subprocess.Popen(
                    [sys.executable, "-I", "-m", "apps.runner", str(theirs.fileno())],
                    env={"PATH": os.defpath, **variables, "PYTHONUTF8": "1"},
                    cwd="/",
                    stdin=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            threading.Thread(target=process.wait, daemon=True).start()
            ours.settimeout(_START_SECONDS)
            self._line = ours
        return self._line

    def start(self, order: bytes, *, log: int, lock: int) -> int:
        """Returns the runner's process id. It holds `lock` open for as long as it lives."""
        with self._lock:
            try:
                process_id, pipe = self._fork([log, lock])
            except OSError:  # It may have been killed since its last use.
                process_id, pipe = self._fork([log, lock])
        threading.Thread(target=_hand_over, args=[pipe, order], daemon=True).start()
        return process_id

    def _fork(self, descriptors: Sequence[int]) -> tuple[int, socket.socket]:
        line, (ours, theirs) = self.open(), socket.socketpair()
        try:
            with theirs:
                socket.send_fds(line, [b"!"], [theirs.fileno(), *descriptors])
            if not (reply := line.recv(16)):
                raise ConnectionResetError("the process that starts runners has ended")
        except OSError:
            self._line = None
            line.close()
            ours.close()
            raise
        return int(reply), ours


def _hand_over(pipe: socket.socket, order: bytes) -> None:
    with pipe:
        pipe.sendall(order)


def serve(descriptor: int) -> None:
    """Returns only in a new runner, whose order is then on its standard input."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # So that no runner stays behind as a zombie.
    with socket.socket(fileno=descriptor) as line:
        while descriptors := socket.recv_fds(line, 1, 3)[1]:
            if not (process_id := os.fork()):
                _become_a_runner(*descriptors)
                return
            for each in descriptors:
                os.close(each)
            line.sendall(b"%d" % process_id)
    sys.exit()


def _become_a_runner(order: int, log: int, lock: int) -> None:
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for source, target in ((order, 0), (log, 1), (log, 2)):
        os.dup2(source, target)
    os.close(order)
    os.close(log)
    os.set_inheritable(lock, False)


nursery = Nursery()
