"""Stand-ins, over real HTTP on loopback."""

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: dict
    content: bytes = b""


class Server:
    """Answers with `respond(request)`: a status, JSON or a stream's events, and any headers."""

    def __init__(self):
        self.requests = []
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                is_binary = headers.get("content-type") == "application/x-protobuf"
                body = {} if is_binary else json.loads(content or "{}")
                request = Request(self.command, self.path, headers, body, content)
                server.requests.append(request)
                self._answer(*server.respond(request))

            def _answer(self, status, answer, headers=None):
                stream = isinstance(answer, list | Iterator)
                kind = "text/event-stream" if stream else "application/json"
                self.send_response(status)
                for name, value in {"Content-Type": kind, **(headers or {})}.items():
                    self.send_header(name, value)
                self.end_headers()
                for part in answer if stream else [answer]:
                    text = json.dumps(part)
                    self.wfile.write((f"data: {text}\n\n" if stream else text).encode())

            def do_GET(self):
                self.do_POST()

            def log_message(self, *args):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()

    def respond(self, request):
        return 200, {"served": request.path}

    def close(self):
        self._http.shutdown()
        self._http.server_close()


FINISH = ("finish", {"verdict": "passed", "summary": "Done."})
INPUT_TOKENS, OUTPUT_TOKENS = 1000, 100


class Model(Server):
    """Makes the tool calls of `script`, one a turn, in whichever wire format it is asked in."""

    key = "sk-test-0123456789abcdef"
    names = ("test-model", "claude-sonnet-4-5")

    def __init__(self):
        super().__init__()
        self.script = []
        self.failure = None
        self.answers = []
        """Given as they are, one a call, ahead of anything else."""

    def choice(self, provider="local", **changes):
        given = {"provider": provider, "model": "test-model", "base_url": self.url}
        return given | {"api_key": self.key} | changes

    @property
    def calls(self):
        return [request for request in self.requests if request.method == "POST"]

    def respond(self, request):
        headers = request.headers
        key = headers.get("x-api-key") or headers.get("x-goog-api-key")
        if (key := key or headers.get("authorization", "").removeprefix("Bearer ")) != self.key:
            return 401, {"error": {"message": f"Incorrect API key provided: {key}"}}
        if request.method == "GET":
            listed = request.path.endswith("/models")
            return (200, {"data": [{"id": name} for name in self.names]}) if listed else (404, {})
        if self.answers:
            return self.answers.pop(0)
        if self.failure:
            return self.failure, {"error": {"message": f"Not now, {self.key}"}}
        if request.body.get("stream"):
            return 200, next(events for end, events in _STREAMS.items() if end in request.path)
        tool, arguments = self.script.pop(0) if self.script else FINISH
        wire = next(write for ending, write in _WIRES.items() if request.path.endswith(ending))
        return 200, wire(f"call_{len(self.requests)}", tool, arguments)


_CHAT_USAGE = {
    "prompt_tokens": INPUT_TOKENS,
    "completion_tokens": OUTPUT_TOKENS,
    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
}


def _anthropic(call_id, tool, arguments):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "test-model",
        "content": [
            {"type": "thinking", "thinking": "Let me think.", "signature": "c2ln"},
            {"type": "text", "text": "On it."},
            {"type": "tool_use", "id": call_id, "name": tool, "input": arguments},
        ],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
    }


def _chat(call_id, tool, arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    calls = [{"id": call_id, "type": "function", "function": function}]
    message = {"role": "assistant", "content": "On it.", "tool_calls": calls}
    return {
        "id": "chat_1",
        "object": "chat.completion",
        "created": 1,
        "model": "test-model",
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}],
        "usage": _CHAT_USAGE,
    }


def _responses(call_id, tool, arguments):
    call = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": tool}
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "test-model",
        "status": "completed",
        "output": [call | {"arguments": json.dumps(arguments)}],
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def _gemini(call_id, tool, arguments):
    content = {"role": "model", "parts": [{"functionCall": {"name": tool, "args": arguments}}]}
    return {
        "candidates": [{"content": content, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS},
        "modelVersion": "test-model",
    }


_STREAMS = {
    "/messages": [
        {
            "type": "message_start",
            "message": {"usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1}},
        },
        {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Hello"}},
        {"type": "message_delta", "usage": {"output_tokens": OUTPUT_TOKENS}},
    ],
    "/chat/completions": [
        {"choices": [{"delta": {"content": "Hello"}}], "usage": None},
        {"choices": [], "usage": _CHAT_USAGE},
    ],
}
_WIRES = {
    "/v1/messages": _anthropic,
    "/chat/completions": _chat,
    "/v1/responses": _responses,
    ":generateContent": _gemini,
}
