"""The first process of a test host: a daemon, and a wire from its loopback to a socket file.

python namespace.py WIRE HIDDEN PORT COMMAND...
"""

import fcntl
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress

_SET_FLAGS, _UP = 0x8914, 1


def splice(one, other):
    def pump(source, sink):
        with suppress(OSError):
            while chunk := source.recv(65536):
                sink.sendall(chunk)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        source.close()

    for ends in ((one, other), (other, one)):
        threading.Thread(target=pump, args=ends, daemon=True).start()


def _forward(listener, wire):
    while True:
        caller, _ = listener.accept()
        line = socket.socket(socket.AF_UNIX)
        if line.connect_ex(wire):
            caller.close()
            line.close()
        else:
            splice(caller, line)


def main(wire, hidden, port, *command):
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH14x", b"lo", _UP))
    subprocess.run(["mount", "-t", "tmpfs", "none", hidden], check=True)
    listener = socket.create_server(("127.0.0.1", int(port)))
    threading.Thread(target=_forward, args=[listener, wire], daemon=True).start()
    while (code := subprocess.run(command).returncode) == 0:  # As a service manager would.
        pass
    print(f"The daemon exited with {code}.", flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
