"""The four wire formats: which routes a session may call, and the little that is changed."""

import json
import re
from dataclasses import dataclass
from typing import Any

from apps.core.errors import Forbidden, Invalid
from apps.core.text import one_line
from apps.gateway import confinement
from apps.profiles.arms import ModelAccess
from apps.runner.protocol import Wire

_ROUTES = {
    Wire.ANTHROPIC: "/messages",
    Wire.OPENAI_RESPONSES: "/responses",
    Wire.OPENAI_CHAT: "/chat/completions",
}
_GEMINI_ROUTE = re.compile(r"/models/(?P<model>[^:]+):(?P<method>(streamG|g)enerateContent)")
_VERSION = re.compile(r"^/v1(beta)?(?=/)")
_LEAST_THINKING_TOKENS = 1024


@dataclass(frozen=True)
class Outgoing:
    url: str
    body: bytes


def outgoing(access: ModelAccess, path: str, raw_body: bytes) -> Outgoing:
    """The call as the provider gets it: on the session's own model, with its output capped."""
    route = _VERSION.sub("", path.partition("?")[0])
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

    confinement.confine(access.wire, body)
    _cap_output(access, body)
    if access.wire is Wire.OPENAI_CHAT and body.get("stream"):
        body["stream_options"] = {"include_usage": True}  # Or the stream would carry none.
    query = "?alt=sse" if gemini and gemini["method"].startswith("stream") else ""
    return Outgoing(access.api_root + route + query, json.dumps(body).encode())


def _cap_output(access: ModelAccess, body: dict[str, Any]) -> None:
    cap = access.max_output_tokens
    match access.wire:
        case Wire.ANTHROPIC:
            _cap(body, cap, "max_tokens")
            _fit_thinking(body)
        case Wire.OPENAI_RESPONSES:
            _cap(body, cap, "max_output_tokens")
        case Wire.OPENAI_CHAT:
            spellings = ("max_completion_tokens", "max_tokens")
            chosen = next((name for name in spellings if name in body), spellings[0])
            _cap(body, cap, access.output_limit or chosen, *spellings)
        case Wire.GEMINI:
            config = body.pop("generation_config", None) or body.get("generationConfig")
            config = body["generationConfig"] = config if isinstance(config, dict) else {}
            _cap(config, cap, "maxOutputTokens", "max_output_tokens")
            for name in ("candidateCount", "candidate_count"):
                config.pop(name, None)


def _cap(holder: dict[str, Any], cap: int, name: str, *other_spellings: str) -> None:
    asked = [holder.pop(spelling, None) for spelling in (name, *other_spellings)]
    holder[name] = min([cap, *(each for each in asked if type(each) is int and each > 0)])


def _fit_thinking(body: dict[str, Any]) -> None:
    """Anthropic rejects a budget for thinking that the capped output cannot hold."""
    thinking, room = body.get("thinking"), body["max_tokens"] - 1
    if not (isinstance(thinking, dict) and type(thinking.get("budget_tokens")) is int):
        return
    thinking["budget_tokens"] = min(thinking["budget_tokens"], room)
    if room < _LEAST_THINKING_TOKENS:
        del body["thinking"]
