"""The agent's calls to the platform. The runner holds them while the platform is away."""

import json
from dataclasses import asdict
from http.client import HTTPException
from typing import Any
from urllib.parse import urljoin
from urllib.request import ProxyHandler, Request, build_opener

from apps.runner.protocol import Advance, Change, Permit, Screening, ToolCall

_MCP_REVISION = "2025-11-25"


class ToolError(Exception):
    """The call did not happen, or did not work. The message goes back to the model."""

    def __init__(self, message: str, *, code: str = "tool_failed") -> None:
        super().__init__(message)
        self.code = code


class PlatformClient:
    def __init__(self, *, ruling_url: str, mcp_url: str, token: str) -> None:
        self._ruling_url = ruling_url
        self._mcp_url = mcp_url
        self._opener = build_opener(ProxyHandler({}))
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": _MCP_REVISION,
        }

    def _post(self, url: str, payload: object) -> Any:
        try:
            with self._opener.open(Request(url, json.dumps(payload).encode(), self._headers)) as r:
                return json.load(r)
        except (OSError, HTTPException, ValueError) as error:
            raise ToolError(f"The platform gave no answer, so nothing was done: {error}") from None

    def require(self, call: ToolCall) -> None:
        """Return only on a plain yes."""
        match self._post(self._ruling_url, asdict(call)):
            case {"allowed": True}:
                return
            case {"reason": reason}:
                raise ToolError(str(reason), code="denied")
        raise ToolError("The ruling could not be read, so nothing was done.")

    def readable(self, paths: list[str], *, tool: str) -> list[str]:
        screening = asdict(Screening(tool, paths))
        return self._post(urljoin(self._ruling_url, "screenings"), screening)["readable"]

    def permit(self, change: Change) -> Permit:
        return Permit(**self._post(urljoin(self._ruling_url, "permits"), asdict(change)))

    def advance(self, request: Advance) -> str:
        match self._post(urljoin(self._ruling_url, "phases"), asdict(request)):
            case {"code": code, "message": message}:
                raise ToolError(message, code=code)
            case reply:
                return reply["said"]

    def mail(self, *, resting: bool = False) -> tuple[list[str], bool]:
        """What has come since this was last asked, and whether a resting agent waited for it."""
        reply = self._post(urljoin(self._mcp_url, "mail"), {"resting": resting})
        return reply["mail"], reply["has_rested"]

    def tools(self) -> list[dict[str, Any]]:
        """The platform's own, as MCP describes them."""
        return self._mcp("tools/list", {})["tools"]

    def _mcp(self, method: str, params: dict[str, Any]) -> Any:
        """One stateless call. The SDK's client would add two seconds to every start."""
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        reply = self._post(self._mcp_url, request)
        if "result" not in reply:
            raise ToolError(f"The platform refused the call: {reply.get('error')}")
        return reply["result"]

    def call_tool(self, name: str, arguments: dict[str, Any]) -> str:
        result = self._mcp("tools/call", {"name": name, "arguments": arguments})
        text = "\n".join(block.get("text", "") for block in result["content"])
        if result.get("isError"):
            raise ToolError(text)
        return text
