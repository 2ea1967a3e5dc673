"""A model that follows a script, as a stream in any of the four wire formats.

It keeps no state: its place in the script is the number of tool results in the request, and a step
knows only what that request holds.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from apps.runner.protocol import Wire

READ_TOKENS, CACHED_TOKENS, WRITTEN_TOKENS = 1000, 400, 50
LAST_WORDS = "That is all."

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json | str
    """Text is the input of one of the Responses format's custom tools."""
    namespace: str = ""
    read_tokens: int = READ_TOKENS
    """How long the model says that the conversation is."""


Step = Call | Callable[[Json], Call | None]
"""A function of the request may end the turn with None. It is asked again in the next turn."""


def wire_of(path: str) -> Wire:
    routes = {"/messages": Wire.ANTHROPIC, "/responses": Wire.OPENAI_RESPONSES}
    routes["/chat/completions"] = Wire.OPENAI_CHAT
    return next((wire for route, wire in routes.items() if route in path), Wire.GEMINI)


def reply(wire: Wire, request: Json, script: Sequence[Step]) -> bytes:
    turn = _results_in(request)
    step = script[turn] if turn < len(script) else None
    events = _STREAMS[wire](f"call_{turn}", step(request) if callable(step) else step)
    named = wire in (Wire.ANTHROPIC, Wire.OPENAI_RESPONSES)
    frames = [
        (f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    ]
    return "".join([*frames, "data: [DONE]\n\n" if wire is Wire.OPENAI_CHAT else ""]).encode()


def _results_in(value: Any) -> int:
    match value:
        case {"type": "tool_result" | "function_call_output" | "custom_tool_call_output"}:
            return 1
        case {"type": "tool_search_output"} | {"role": "tool"} | {"functionResponse": _}:
            return 1
        case dict() | list():
            return sum(map(_results_in, value.values() if isinstance(value, dict) else value))
    return 0


def _read_for(call: Call | None) -> int:
    return call.read_tokens if call else READ_TOKENS


def _anthropic(call_id: str, call: Call | None) -> Iterator[Json]:
    usage = {
        "input_tokens": _read_for(call) - CACHED_TOKENS,
        "cache_read_input_tokens": CACHED_TOKENS,
        "output_tokens": 1,
    }
    message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": "scripted"}
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": LAST_WORDS}
    if call:
        block = {"type": "tool_use", "id": call_id, "name": call.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    ending = {"stop_reason": "tool_use" if call else "end_turn", "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": WRITTEN_TOKENS}}
    yield {"type": "message_stop"}


def _responses_item(call_id: str, call: Call | None) -> Json:
    if call is None:
        content = [{"type": "output_text", "text": LAST_WORDS, "annotations": []}]
        return {"type": "message", "role": "assistant", "content": content}
    if call.name == "tool_search":
        search = {"type": "tool_search_call", "execution": "client", "arguments": call.arguments}
        return {"call_id": call_id, **search}
    item = {"call_id": call_id, "name": call.name}
    item |= {"namespace": call.namespace} if call.namespace else {}
    if isinstance(call.arguments, str):
        return {**item, "type": "custom_tool_call", "input": call.arguments}
    return {**item, "type": "function_call", "arguments": json.dumps(call.arguments)}


def _responses(call_id: str, call: Call | None) -> Iterator[Json]:
    item = {"id": f"item_{call_id}", "status": "completed", **_responses_item(call_id, call)}
    response = {"id": f"resp_{call_id}", "object": "response", "created_at": 1, "model": "scripted"}
    usage = {
        "input_tokens": _read_for(call),
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": WRITTEN_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": _read_for(call) + WRITTEN_TOKENS,
    }
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.added", "output_index": 0, "item": item}
    if call is None:
        place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        yield {"type": "response.output_text.delta", "delta": LAST_WORDS, **place}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    ending = {"status": "completed", "output": [item], "usage": usage}
    yield {"type": "response.completed", "response": response | ending}


def _chat(call_id: str, call: Call | None) -> Iterator[Json]:
    chunk = {"id": call_id, "object": "chat.completion.chunk", "created": 1, "model": "scripted"}
    delta: Json = {"content": LAST_WORDS}
    if call:
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        delta = {
            "tool_calls": [{"index": 0, "id": call_id, "type": "function", "function": function}]
        }
    usage = {
        "prompt_tokens": _read_for(call),
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "completion_tokens": WRITTEN_TOKENS,
        "total_tokens": _read_for(call) + WRITTEN_TOKENS,
    }
    ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    yield {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    yield {**chunk, "choices": [ending]}
    yield {**chunk, "choices": [], "usage": usage}


def _gemini(call_id: str, call: Call | None) -> Iterator[Json]:
    part: Json = {"text": LAST_WORDS}
    if call:
        part = {"functionCall": {"name": call.name, "args": call.arguments}}
    yield {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": _read_for(call),
            "cachedContentTokenCount": CACHED_TOKENS,
            "candidatesTokenCount": WRITTEN_TOKENS,
            "totalTokenCount": _read_for(call) + WRITTEN_TOKENS,
        },
    }


_STREAMS: dict[Wire, Callable[[str, Call | None], Iterator[Json]]] = {
    Wire.ANTHROPIC: _anthropic,
    Wire.OPENAI_RESPONSES: _responses,
    Wire.OPENAI_CHAT: _chat,
    Wire.GEMINI: _gemini,
}
