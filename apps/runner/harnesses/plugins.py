"""A card's MCP servers, as the sandbox reaches them: through the door, ruled on, and signed in."""

import json
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from apps.runner.door import Knock
from apps.runner.egress import Target
from apps.runner.protocol import ToolCall
from apps.runner.stage import Stage

_DOES_NOTHING = ("initialize", "ping", "server/discover", "tools/list")
_PASSED_ON = ("accept", "content-type", "last-event-id", "mcp-")
_REFUSED = -32000


class Plugins:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage

    def answer(self, knock: Knock) -> dict[str, Any] | HTTPResponse:
        name = knock.path.removeprefix("/plugins/")
        if name not in self._stage.job.plugins or knock.method not in ("POST", "DELETE"):
            raise ValueError("Post to one of the card's plugins. They have no stream to listen to.")
        message = json.loads(knock.body or "{}")
        if not isinstance(message, dict):
            raise ValueError("Send one JSON-RPC message at a time.")
        call = _call_in(message, server=name)
        if not (objection := call and self._stage.platform.objection_to(call)):
            try:
                # Written anew, so that the server reads the message as we did.
                return self._forward(name, knock, json.dumps(message).encode())
            except OSError as error:
                objection = f"The plugin {name} cannot be reached: {error}"
                self._stage.spool.add("error", objection)
        error_object = {"code": _REFUSED, "message": objection}
        return {"jsonrpc": "2.0", "id": message.get("id"), "error": error_object}

    def _forward(self, name: str, knock: Knock, body: bytes) -> HTTPResponse:
        plugin = self._stage.job.plugins[name]
        url = urlsplit(plugin.url)
        connection = (HTTPSConnection if url.scheme == "https" else HTTPConnection)(url.netloc)
        target = Target(connection.host, connection.port, "")
        vars(connection)["_create_connection"] = lambda *_: self._stage.door.dial(target)
        headers = {k: v for k, v in knock.headers.items() if k.lower().startswith(_PASSED_ON)}
        headers |= {"Authorization": f"Bearer {plugin.token}"} if plugin.token else {}
        path = url._replace(scheme="", netloc="").geturl() or "/"
        connection.request(knock.method, path, body, {**headers, "Connection": "close"})
        return connection.getresponse()


def _call_in(message: dict[str, Any], *, server: str) -> ToolCall | None:
    match message:
        case {"method": "tools/call", "params": {"name": name}}:
            return ToolCall("mcp.call", f"{server}/{name}")
        case {"method": method} if not str(method).startswith("notifications/"):
            return None if method in _DOES_NOTHING else ToolCall("mcp.call", f"{server}/{method}")
    return None
