"""`client.py SOCKET COMMAND...`: run the command behind the wall, and exit as it does.

To end the command, and all that it started, end this. It runs as a lone file, under `-S`.
"""

import json
import os
import socket
import sys

_KILLED = 137


def main(address: str, *argv: str) -> int:
    order = json.dumps({"argv": argv, "variables": dict(os.environ)})
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.connect(address)
            socket.send_fds(server, [b" "], [0, 1, 2])
            server.sendall(f"{order}\n".encode())
            return server.recv(1)[0]
        except (OSError, IndexError):
            print("The container that runs commands has stopped, or never started.", flush=True)
            return _KILLED


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))
