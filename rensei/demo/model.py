"""A model that follows a script, behind OpenAI's Chat Completions format."""

import json
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from rensei.demo.turns import Turn, call

Scripts = Callable[[str, set[str]], list[Turn]]
"""Chooses an agent's script, by its prompt and its tools."""
Message = dict[str, Any]

_ASK_FOR_MAIL = call("", "a2a_inbox", wait_seconds=600)


def _mail_in(messages: list[Message]) -> Iterator[tuple[str, str]]:
    """Each text and its task, whether it came as a turn or from `a2a_inbox`."""
    for message in messages:
        content = message["content"] or ""
        if message["role"] == "user" and (task := re.search(r"task ([0-9a-f-]{36})", content)):
            yield content, task[1]
        elif message["role"] == "tool" and content.startswith("{"):
            for mail in json.loads(content).get("messages", []):
                yield mail["text"], mail["task_id"]


def _a_wait(turn: Turn, messages: list[Message]) -> Turn:
    """An agent that is owed mail rests once it ends its turn. Any other is told how to wait."""
    latest = messages[-1]["content"]
    if "To wait for a message" in latest:
        return _ASK_FOR_MAIL
    remarks = (remark for words, remark in turn.meanwhile.items() if words in latest)
    return call(next(remarks, "Waiting to hear from the others."), "")


def _next_turn(script: list[Turn], messages: list[Message]) -> Turn:
    calls = (each for message in messages for each in message.get("tool_calls", []))
    played = sum(each["function"]["name"] != _ASK_FOR_MAIL.tool for each in calls)
    turn = script[min(played, len(script) - 1)]
    if not turn.cue:
        return turn
    task = next((task for text, task in _mail_in(messages) if turn.cue in text), None)
    if task is None:
        return _a_wait(turn, messages)
    answers = turn.tool == "a2a_complete_task"
    return replace(turn, arguments=turn.arguments | {"task_id": task}) if answers else turn


def _message_for(turn: Turn, *, call_id: str) -> Message:
    function = {"name": turn.tool, "arguments": json.dumps(turn.arguments, ensure_ascii=False)}
    calls = {"tool_calls": [{"id": call_id, "type": "function", "function": function}]}
    return {"role": "assistant", "content": turn.says, **(calls if turn.tool else {})}


def _completion(request: dict[str, Any], scripts: Scripts) -> dict[str, Any]:
    messages = request["messages"]
    prompt = next(message["content"] for message in messages if message["role"] == "user")
    script = scripts(prompt, {tool["function"]["name"] for tool in request["tools"]})
    turn, number = _next_turn(script, messages), len(messages)
    message = _message_for(turn, call_id=f"call_{number}")
    ending = "tool_calls" if turn.tool else "stop"
    read, written = len(json.dumps(messages)) // 4, len(json.dumps(message)) // 4
    return {
        "id": f"scripted-{number}",
        "object": "chat.completion",
        "created": 0,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": ending}],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        },
    }


class _Server(ThreadingHTTPServer):
    scripts: Scripts
    seconds_a_turn: float


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        self._reply({"object": "list", "data": [{"id": "scripted", "object": "model"}]})

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        time.sleep(self.server.seconds_a_turn)
        self._reply(_completion(request, self.server.scripts))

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
def serving(scripts: Scripts, *, seconds_a_turn: float) -> Iterator[str]:
    """Yields the server's base URL."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.scripts, server.seconds_a_turn = scripts, seconds_a_turn
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
