"""A model that costs a benchmark no time."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from rensei.harnesses import script


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self._reply("application/json", b'{"object": "list", "data": []}')

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if request.get("stream") or "stream" in self.path:
            self._reply("text/event-stream", script.reply(script.wire_of(self.path), request, []))
            return
        message = {"role": "assistant", "content": script.LAST_WORDS}
        whole = {"id": "1", "object": "chat.completion", "created": 1, "model": request["model"]}
        whole["choices"] = [{"index": 0, "message": message, "finish_reason": "stop"}]
        whole["usage"] = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        self._reply("application/json", json.dumps(whole).encode())

    def _reply(self, kind: str, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args: Any, **kwargs: Any) -> None:
        """The terminal belongs to the figures."""


@contextmanager
def answering_at_once() -> Iterator[str]:
    """Yields its base URL. It says a few words, in any wire format, and calls no tool."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
