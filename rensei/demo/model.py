"""A model that follows a script, behind OpenAI's Chat Completions format."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from rensei.demo.sample import TEST_COMMAND

Turn = tuple[str, str, dict[str, str]]
"""What the model says, the tool that it calls, and the call's arguments."""


def _edit(path: str, old: str, new: str) -> tuple[str, dict[str, str]]:
    return "edit", {"path": path, "old": old, "new": new}


def _pass(summary: str) -> Turn:
    return "", "finish", {"verdict": "passed", "summary": summary}


_FIRST_TEST = "    def test_full_pages"
_NEW_TEST = "    def test_partial_page(self):\n        self.assertEqual(page_count(25, 10), 3)\n\n"
_RUN_THE_TESTS: Turn = ("Now the tests.", "run", {"command": TEST_COMMAND})

_PLAN: list[Turn] = [
    ("I will find where pages are counted.", "search", {"pattern": "page_count"}),
    ("", "read", {"path": "paging.py"}),
    _pass("page_count in paging.py rounds down. Count the partial page, and test 25 by 10."),
]
_FIRST_TRY: list[Turn] = [
    ("One more page should do.", *_edit("paging.py", "total // per_page", "total // per_page + 1")),
    ("", *_edit("test_paging.py", _FIRST_TEST, _NEW_TEST + _FIRST_TEST)),
    _pass("Added a page for the remainder, with a test."),
]
_REPAIR: list[Turn] = [
    (
        "20 results now make 3 pages. It has to round up, not add one.",
        *_edit("paging.py", "total // per_page + 1", "(total + per_page - 1) // per_page"),
    ),
    _RUN_THE_TESTS,
    _pass("page_count rounds up, so a partial last page is counted. A new test covers 25 by 10."),
]
_AFTER_A_REQUEST: list[Turn] = [
    (
        "A script cannot read your request, so this only adds a line.",
        "run",
        {"command": "echo '# Changed on request.' >> paging.py"},
    ),
    _pass("The scripted model cannot follow a request. It added a comment, to show the way round."),
]
_REVIEW: list[Turn] = [
    ("", "read", {"path": "paging.py"}),
    _RUN_THE_TESTS,
    _pass("It rounds up. Full and partial last pages are both tested, and the tests pass."),
]


def _script_for(prompt: str, tools: set[str]) -> list[Turn]:
    if "edit" not in tools:
        return _REVIEW if "# The change" in prompt else _PLAN
    if "requested changes" in prompt:
        return _AFTER_A_REQUEST
    return _REPAIR if "# Why the work came back" in prompt else _FIRST_TRY


def _completion(request: dict[str, Any]) -> dict[str, Any]:
    messages = request["messages"]
    prompt = next(message["content"] for message in messages if message["role"] == "user")
    script = _script_for(prompt, {tool["function"]["name"] for tool in request["tools"]})
    turn = sum(message["role"] == "assistant" for message in messages)
    text, tool, arguments = script[min(turn, len(script) - 1)]
    function = {"name": tool, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{turn}", "type": "function", "function": function}
    message = {"role": "assistant", "content": text, "tool_calls": [call]}
    read, written = len(json.dumps(messages)) // 4, len(json.dumps(message)) // 4
    return {
        "id": f"scripted-{turn}",
        "object": "chat.completion",
        "created": 0,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        },
    }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self._reply({"object": "list", "data": [{"id": "scripted", "object": "model"}]})

    def do_POST(self) -> None:
        self._reply(_completion(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))

    def _reply(self, answer: dict[str, Any]) -> None:
        body = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args: Any, **kwargs: Any) -> None:
        """The terminal belongs to the run's progress."""


@contextmanager
def serving() -> Iterator[str]:
    """Yields the server's base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
