"""The four wire formats: which routes a session may call, and the little that is changed."""

import json
import re
from dataclasses import dataclass
from typing import Any

from apps.core.errors import Forbidden, Invalid
from apps.core.text import one_line
from apps.profiles.arms import ModelAccess
from apps.runner.protocol import Wire

_ROUTES = {
    Wire.ANTHROPIC: "/messages",
    Wire.OPENAI_RESPONSES: "/responses",
    Wire.OPENAI_CHAT: "/chat/completions",
}
_GEMINI_ROUTE = re.compile(r"/models/(?P<model>[^:]+):(?P<method>(streamG|g)enerateContent)")
_VERSION = re.compile(r"^/v1(beta)?(?=/)")


@dataclass(frozen=True)
class Outgoing:
    url: str
    body: bytes


def outgoing(access: ModelAccess, path: str, raw_body: bytes) -> Outgoing:
    """The call as the provider gets it: on the session's own model, with its output capped."""
    route = _VERSION.sub("", path)
    gemini = _GEMINI_ROUTE.fullmatch(route) if access.wire is Wire.GEMINI else None
    if not gemini and route != _ROUTES.get(access.wire):
        usual = _ROUTES.get(access.wire, f"/models/{access.model}:generateContent")
        raise Forbidden("route_not_allowed", f"This session may only POST to {usual}.")
    try:
        body = json.loads(raw_body)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise Invalid("invalid", "The body is not a JSON object.")
    if (asked := gemini["model"] if gemini else body.get("model")) != access.model:
        raise Forbidden(
            "model_not_allowed",
            f"This session's model is {access.model}, not {one_line(str(asked), 80)}.",
        )

    _cap_output(access, body)
    if access.wire is Wire.OPENAI_CHAT and body.get("stream"):
        body["stream_options"] = {"include_usage": True}  # Or the stream would carry none.
    query = "?alt=sse" if gemini and gemini["method"].startswith("stream") else ""
    return Outgoing(access.api_root + route + query, json.dumps(body).encode())


def _cap_output(access: ModelAccess, body: dict[str, Any]) -> None:
    holder = body
    match access.wire:
        case Wire.ANTHROPIC:
            names = ["max_tokens"]
        case Wire.OPENAI_RESPONSES:
            names = ["max_output_tokens"]
        case Wire.OPENAI_CHAT:
            names = ["max_completion_tokens", "max_tokens"]
        case Wire.GEMINI:
            names = ["maxOutputTokens", "max_output_tokens"]
            config = body.pop("generation_config", None) or body.get("generationConfig")
            holder = body["generationConfig"] = config if isinstance(config, dict) else {}
    cap = access.max_output_tokens
    for name in [name for name in names if name in holder] or names[:1]:
        asked = holder.get(name)
        holder[name] = asked if type(asked) is int and 0 < asked < cap else cap
