"""A provider may write a reply and do no more. What else it did, no ruling would see."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from apps.core.errors import Forbidden, Invalid
from apps.runner.protocol import Wire

Json = dict[str, Any]

_NEVER_SENT = (
    # The provider would search, run code or call a server, or take its tools from elsewhere.
    *("mcp_servers", "container", "web_search_options", "search_parameters", "plugins"),
    *("prompt", "cachedContent", "cached_content"),
    # It would use another model, or spend more than the meter sees.
    *("fallbacks", "models", "providerOptions", "background", "n", "service_tier", "speed"),
)
# Searching among the request's own tools reaches nothing outside the request.
_ANTHROPIC_OWN = re.compile(r"custom\Z|(bash|text_editor|memory|tool_search_tool)_")
_OPENAI_OWN = ("function", "custom", "namespace", "local_shell", "apply_patch", "tool_search")
_GEMINI_OWN = ("functionDeclarations", "function_declarations")

_CONVERSATION = ("messages", "input", "contents", "system")
_HOLDERS = (
    *("content", "parts", "output", "source", "functionResponse", "function_response"),
    *("image_url", "audio_url", "video_url", "file_url", "fileData", "file_data"),
)
_LINKS = ("url", "image_url", "audio_url", "video_url", "file_url", "fileUri", "file_uri")


def confine(wire: Wire, body: Json) -> None:
    """Tools are struck, so that a harness that offers one by default still works without it."""
    for name in _NEVER_SENT:
        body.pop(name, None)
    if wire is Wire.GEMINI:
        body.pop("model", None)  # The route names it.
    _strike_tools(body, _AGENTS_PART[wire])
    if not body.get("tools"):
        body.pop("tools", None)

    for part in _parts_of(body):
        if "tools" in part and wire is Wire.OPENAI_RESPONSES:  # It can add tools in mid-turn.
            _strike_tools(part, _openai_tool)
        links = (part.get(name) for name in _LINKS)
        if any(isinstance(link, str) and not link.startswith("data:") for link in links):
            raise Forbidden(
                "link_not_allowed",
                "The provider may not fetch a URL for this session. Send the content itself.",
            )


def _strike_tools(holder: Json, agents_part: Callable[[Json], Json | None]) -> None:
    tools = holder.get("tools") or []
    if not (isinstance(tools, list) and all(isinstance(tool, dict) for tool in tools)):
        raise Invalid("invalid", "`tools` is not a list of objects.")
    holder["tools"] = [kept for tool in tools if (kept := agents_part(tool))]


def _anthropic_tool(tool: Json) -> Json | None:
    return tool if _ANTHROPIC_OWN.match(str(tool.get("type") or "custom")) else None


def _openai_tool(tool: Json) -> Json | None:
    local_shell = tool.get("type") == "shell" and tool.get("environment") == {"type": "local"}
    return tool if local_shell or tool.get("type") in _OPENAI_OWN else None


def _gemini_tool(tool: Json) -> Json:
    return {name: tool[name] for name in _GEMINI_OWN if name in tool}


_AGENTS_PART: dict[Wire, Callable[[Json], Json | None]] = {
    Wire.ANTHROPIC: _anthropic_tool,
    Wire.OPENAI_RESPONSES: _openai_tool,
    Wire.OPENAI_CHAT: _openai_tool,
    Wire.GEMINI: _gemini_tool,
}


def _parts_of(body: Json) -> Iterator[Json]:
    """Each message and each piece of one, but not the arguments of a tool, which are only data."""
    pending = [body.get(name) for name in _CONVERSATION]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            yield node
            pending += [node[name] for name in _HOLDERS if name in node]
