"""`/livez` and `/readyz` for a worker or beat, which serve nothing else."""

import socket
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from celery.signals import worker_ready, worker_shutting_down

_is_taking_tasks = threading.Event()


class _Probe(BaseHTTPRequestHandler):
    timeout = 5

    def do_GET(self) -> None:
        ready = HTTPStatus.OK if _is_taking_tasks.is_set() else HTTPStatus.SERVICE_UNAVAILABLE
        statuses = {"/livez": HTTPStatus.OK, "/readyz": ready}
        self.send_response_only(statuses.get(self.path, HTTPStatus.NOT_FOUND))
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


def answer_on(listener: socket.socket) -> None:
    worker_ready.connect(lambda **_: _is_taking_tasks.set(), weak=False)
    worker_shutting_down.connect(lambda **_: _is_taking_tasks.clear(), weak=False)
    server = ThreadingHTTPServer(("", 0), _Probe, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    threading.Thread(target=server.serve_forever, daemon=True).start()
