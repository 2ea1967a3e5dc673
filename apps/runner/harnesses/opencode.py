"""OpenCode, as a server inside the sandbox, behind `bridges/opencode.py`."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from typing import Any

from apps.runner.harnesses.adapter import (
    NO_KEY,
    USUAL_CONTEXT_TOKENS,
    AdapterWithTui,
    Event,
    NotStarted,
    Returned,
    Said,
    TurnEnded,
    called,
)
from apps.runner.harnesses.line import Message
from apps.runner.harnesses.packages import ARCHITECTURE, SYSTEM, Package
from apps.runner.harnesses.patches import writes_in
from apps.runner.process import Command
from apps.runner.protocol import ToolCall, Wire

_BUILD = f"opencode-{SYSTEM}" + ("-baseline" if ARCHITECTURE == "x64" else "")
_CLIENTS = {
    Wire.ANTHROPIC: ("@ai-sdk/anthropic", "/v1"),
    Wire.OPENAI_RESPONSES: ("@ai-sdk/openai", "/v1"),
    Wire.GEMINI: ("@ai-sdk/google", "/v1beta"),
    Wire.OPENAI_CHAT: ("@ai-sdk/openai-compatible", "/v1"),
}
_SWITCHED_OFF = [
    "AUTOUPDATE",
    "CLAUDE_CODE",
    "DEFAULT_PLUGINS",
    "EXTERNAL_SKILLS",
    "LSP_DOWNLOAD",
    "MODELS_FETCH",
    "PROJECT_CONFIG",
    "SHARE",
]
_ITS_OWN = [".opencode", "opencode.json", "opencode.jsonc"]
_MAX_RETRIES = 4


class OpenCode(AdapterWithTui):
    title = "OpenCode"
    package = Package("opencode", "1.19.5", "npm", _BUILD + "@{version}")
    wires = tuple(_CLIENTS)
    gaps = ()
    # Its `grep` and `glob` download a program on first use, so searching is left to the shell.
    tools = {
        "read": ("file.read", "filePath", "read"),
        "edit": ("file.write", "filePath", "edit"),
        "write": ("file.write", "filePath", "write"),
        "bash": ("shell.run", "command", "run"),
    }
    mcp_name = "{server}_"
    saves_queued_messages = True

    def prepare(self) -> None:
        self._session = self._error = ""
        self._is_busy = False
        self._seen: set[str] = set()
        client, version = _CLIENTS[self.wire]
        window = self.brief.context_tokens or USUAL_CONTEXT_TOKENS
        model = {"limit": {"context": window, "output": self.brief.max_output_tokens}}
        options = {"baseURL": self.model_url + version, "apiKey": NO_KEY, "timeout": False}
        provider = {"npm": client, "options": options, "models": {self.brief.model: model}}
        remote = {"type": "remote", "oauth": False, "timeout": 1000 * self.longest_call}
        shown = [*self.granted_tools(), "external_directory", *(f"{s}_*" for s in self.servers)]
        self._config = {
            "model": f"rensei/{self.brief.model}",
            "enabled_providers": ["rensei"],
            "provider": {"rensei": provider},
            "instructions": [self.read_only_file("card.md", self.instructions)],
            "mcp": {name: {"url": url, **remote} for name, url in self.servers.items()},
            "permission": {"*": "deny", **dict.fromkeys(shown, "allow")},
            "agent": {"title": {"disable": True}},
            "plugin": [(self.hooks / "opencode.js").as_uri()],
            # Formatters and language servers are the repository's programs, run with no ruling.
            **dict.fromkeys(["autoupdate", "formatter", "lsp", "snapshot"], False),
        }

    def _set_aside(self) -> None:
        """OpenCode runs the plugins that it finds in these, whatever it is told."""
        layout = self.stage.sandbox.layout
        aside = layout.root / "set-aside"
        for folder in (layout.tree, layout.home):
            (aside / folder.name).mkdir(parents=True, exist_ok=True)
            for name in filter(lambda name: os.path.lexists(folder / name), _ITS_OWN):
                first = aside / folder.name / name
                later = aside / os.urandom(8).hex()  # What the agent made in its place is dropped.
                shutil.move(folder / name, later if os.path.lexists(first) else first)

    def clean_up(self) -> None:
        layout = self.stage.sandbox.layout
        originals = list((layout.root / "set-aside" / layout.tree.name).iterdir())
        self._set_aside()
        for path in originals:
            shutil.move(path, layout.tree / path.name)

    def command(self, *, resuming: bool) -> Command:
        return self._command(self.python(self.bridges / "opencode.py", self._program))

    def tui(self, *, resuming: bool) -> Command:
        return self._command([self._program, *(["--session", self._session] if resuming else [])])

    @property
    def _program(self) -> str:
        return str(self.folder / "node_modules" / _BUILD / "bin/opencode")

    def _command(self, argv: list[str]) -> Command:
        self._set_aside()
        variables = {
            **{f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF},
            **{f"XDG_{kind}_HOME": f"{self.state}/{kind}" for kind in ("CONFIG", "DATA", "STATE")},
            "OPENCODE_CONFIG_CONTENT": json.dumps(self._config),
            # It fetches a package as it starts, and goes on without it if that fails at once.
            "npm_config_offline": "true",
        }
        return self.sandboxed(argv, variables)

    def _call(self, method: str, path: str, body: object = None) -> Any:
        self.line.send({"method": method, "path": path, "body": body})
        reply = self.line.wait_for(lambda message: message.get("reply_to") == path)
        if reply["status"] >= 300:
            raise NotStarted(reply["body"])
        return json.loads(reply["body"] or "null")

    def start(self) -> None:
        # With no title, it would spend a model call on making one up.
        self._session = self._call("POST", "/session", {"title": "Rensei"})["id"]

    def resume(self) -> None:
        self._is_busy = False
        self._call("GET", f"/session/{self._session}")

    def say(self, text: str) -> None:
        self._error = ""
        parts = [{"type": "text", "text": text}]
        self._call("POST", f"/session/{self._session}/prompt_async", {"parts": parts})

    def cancel(self) -> None:
        self.line.send({"method": "POST", "path": f"/session/{self._session}/abort", "body": {}})

    def calls(self, tool: str, arguments: Mapping[str, Any]) -> list[ToolCall]:
        if tool == "apply_patch":  # In place of `edit` and `write`, for OpenAI's models.
            return writes_in(str(arguments.get("patchText")))
        return super().calls(tool, arguments)

    def events(self, message: Message) -> Iterator[Event]:
        details = message.get("properties", {})
        match message.get("type"), details.get("status", {}):
            case "message.part.updated", _:
                yield from self._events_in(details["part"])
            case "session.error", _:
                error = details["error"]
                self._error = self._error or error["data"].get("message") or error["name"]
            case "session.status", {"type": "retry"} as retry if retry["attempt"] > _MAX_RETRIES:
                self._error = retry["message"]  # It would go on trying for ever.
                self.cancel()
            case "session.status", {"type": "busy"}:
                self._is_busy = True
            case "session.idle", _ if self._is_busy:
                self._is_busy = False
                yield TurnEnded(self._error)

    def _events_in(self, part: Message) -> Iterator[Event]:
        """A part is sent again each time that it changes."""
        state = part.get("state", {})
        is_whole = "end" in (state or part).get("time", {}) or part["type"] == "step-finish"
        if not is_whole or part["id"] in self._seen:
            return
        self._seen.add(part["id"])
        match part["type"]:
            case "text" | "reasoning":
                yield Said("response" if part["type"] == "text" else "thought", part["text"])
            case "step-finish":
                self.tokens += part["tokens"].get("total", 0)
            case "tool":
                yield called(part["tool"], state["input"])
                failed = state["status"] == "error" or part["tool"] == "invalid"
                yield Returned(part["callID"], state.get("error") or state["output"], failed)
