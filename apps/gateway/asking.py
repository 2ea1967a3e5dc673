"""One question that the platform itself puts to a model, metered as a session's calls are."""

import json
from typing import Any

import httpx

from apps.core.errors import Unavailable
from apps.core.text import one_line
from apps.gateway import wires
from apps.gateway.meter import Meter
from apps.gateway.services import AdmittedCall, record_complaint, record_fault, record_reply
from apps.profiles.credentials import headers_for
from apps.profiles.faults import Complaint
from apps.profiles.metering import Spender
from apps.profiles.models import Fault
from apps.runner.protocol import Wire

_TIMEOUT_SECONDS = 60


def ask(spender: Spender, prompt: str, *, key: str, max_tokens: int) -> str:
    """The caller checks the caps and the pauses. Raises `Unavailable` once a fault is on record."""
    access = spender.access
    route, body = _request(access.wire, access.model, prompt, max_tokens)
    sent = wires.outgoing(access, route, json.dumps(body).encode())
    call = AdmittedCall(spender, sent, key)
    headers = headers_for(access, key, method="POST", url=sent.url, body=sent.body)
    headers["content-type"] = "application/json"
    try:
        reply = httpx.post(sent.url, content=sent.body, headers=headers, timeout=_TIMEOUT_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Unavailable(record_fault(call, Fault.UNAVAILABLE, one_line(str(error)))) from None
    if not reply.is_success:
        record_complaint(call, Complaint(reply.status_code, reply.content, dict(reply.headers)))
        raise Unavailable(f"{access.model} answered {reply.status_code}.")
    meter = Meter(access.wire, streamed=False, request_bytes=len(sent.body))
    meter.feed(reply.content)
    record_reply(call, meter)
    if meter.error:
        raise Unavailable(f"{access.model} answered with an error.")
    try:
        return _text_of(access.wire, reply.json())
    except (ValueError, LookupError, TypeError, AttributeError):
        return ""


def _request(wire: Wire, model: str, prompt: str, limit: int) -> tuple[str, dict[str, Any]]:
    chat = {"model": model, "messages": [{"role": "user", "content": prompt}]}
    match wire:
        case Wire.ANTHROPIC:
            return "/messages", chat | {"max_tokens": limit}
        case Wire.OPENAI_CHAT:
            return "/chat/completions", chat | {"max_completion_tokens": limit}
        case Wire.OPENAI_RESPONSES:
            return "/responses", {"model": model, "input": prompt, "max_output_tokens": limit}
        case Wire.GEMINI:
            return f"/models/{model}:generateContent", {
                "contents": [{"role": "user", "parts": [{"text": prompt}]}],
                "generationConfig": {"maxOutputTokens": limit},
            }


def _text_of(wire: Wire, reply: Any) -> str:
    match wire:
        case Wire.ANTHROPIC:
            parts = reply["content"]
        case Wire.OPENAI_CHAT:
            parts = [{"text": reply["choices"][0]["message"]["content"]}]
        case Wire.OPENAI_RESPONSES:
            messages = (item for item in reply["output"] if item["type"] == "message")
            parts = [part for message in messages for part in message["content"]]
        case Wire.GEMINI:
            parts = reply["candidates"][0]["content"]["parts"]
    return "".join(part.get("text") or "" for part in parts if not part.get("thought"))
