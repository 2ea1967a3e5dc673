"""`opencode.py PROGRAM`: OpenCode's server, on standard input and output.

The runner cannot reach the sandbox's loopback. Each line in is a request to make, and each line
out is a reply or one of the server's events. It runs in the sandbox as a lone file.
"""

import base64
import json
import os
import re
import subprocess
import sys
import threading
from http.client import HTTPConnection, HTTPResponse

_PASSWORD = os.urandom(16).hex()
_HEADERS = {
    "Authorization": f"Basic {base64.b64encode(f'opencode:{_PASSWORD}'.encode()).decode()}",
    "Content-Type": "application/json",
}
_printing = threading.Lock()


def _print(line: bytes) -> None:
    with _printing:
        sys.stdout.buffer.write(line.strip() + b"\n")
        sys.stdout.buffer.flush()


def _request(address: str, method: str, path: str, body: object = None) -> HTTPResponse:
    server = HTTPConnection(address)
    server.request(method, path, None if body is None else json.dumps(body), _HEADERS)
    return server.getresponse()


def _pass_events(events: HTTPResponse) -> None:
    for line in events:
        if line.startswith(b"data:"):
            _print(line.removeprefix(b"data:"))


def _pass_requests(address: str) -> None:
    events = _request(address, "GET", "/event")
    threading.Thread(target=_pass_events, args=[events], daemon=True).start()
    for request in map(json.loads, sys.stdin):
        with _request(address, **request) as reply:
            answer = {"status": reply.status, "body": reply.read().decode(errors="replace")}
        _print(json.dumps({"reply_to": request["path"], **answer}).encode())


def main(program: str) -> int:
    server = subprocess.Popen(
        [program, "serve", "--port=0"],
        env={**os.environ, "OPENCODE_SERVER_PASSWORD": _PASSWORD},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    )
    for line in server.stdout or ():
        if listening := re.search(r"listening on http://(\S+)", line):
            threading.Thread(target=_pass_requests, args=[listening[1]], daemon=True).start()
    return server.wait()


if __name__ == "__main__":
    os._exit(main(sys.argv[1]))
