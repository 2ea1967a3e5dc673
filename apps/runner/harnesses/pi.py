"""Pi, in its RPC mode."""

import json
from collections.abc import Iterator

from apps.runner.harnesses.adapter import (
    NO_KEY,
    USUAL_CONTEXT_TOKENS,
    AdapterWithTui,
    Event,
    Returned,
    Said,
    TurnEnded,
    called,
    text_of,
)
from apps.runner.harnesses.line import Message
from apps.runner.harnesses.packages import NODE, Package
from apps.runner.process import Command
from apps.runner.protocol import Wire

_NAME = "@earendil-works/pi-coding-agent"
_APIS = {
    Wire.ANTHROPIC: ("anthropic-messages", ""),
    Wire.OPENAI_RESPONSES: ("openai-responses", "/v1"),
    Wire.GEMINI: ("google-generative-ai", "/v1beta"),
    Wire.OPENAI_CHAT: ("openai-completions", "/v1"),
}
_NOTHING_OF_THE_REPOSITORY = ["--no-approve", "--no-context-files", "--no-skills"]


class Pi(AdapterWithTui):
    title = "Pi"
    package = Package("pi", "1.10.0", "npm", _NAME + "@{version}", needs=(NODE,))
    wires = tuple(_APIS)
    gaps = ()
    # Its `grep` and `find` download a program on first use, so searching is left to the shell.
    tools = {
        "read": ("file.read", "path", "read"),
        "ls": ("file.read", "path", "search"),
        "edit": ("file.write", "path", "edit"),
        "write": ("file.write", "path", "write"),
        "bash": ("shell.run", "command", "run"),
    }

    def prepare(self) -> None:
        self._error = ""
        api, version = _APIS[self.wire]
        model = {"id": self.brief.model, "maxTokens": self.brief.max_output_tokens}
        model["contextWindow"] = self.brief.context_tokens or USUAL_CONTEXT_TOKENS
        if self.wire is Wire.OPENAI_CHAT:  # Pi tells from the URL who rejects `store`. We hide it.
            model["compat"] = {"supportsStore": False}
        if self.wire is Wire.OPENAI_RESPONSES:  # It then says that no tool is strict. Left unsaid,
            model["compat"] = {"supportsStrictMode": True}  # every argument would be required.
        provider = {"baseUrl": self.model_url + version, "api": api, "apiKey": NO_KEY}
        providers = {"rensei": provider | {"models": [model]}}
        self.state_file("models.json", json.dumps({"providers": providers}))
        options = {"exposure": "direct", "timeout": self.longest_call}
        servers = {name: {"url": url, **options} for name, url in self.servers.items()}
        self.state_file("mcp.json", json.dumps({"mcpServers": servers}))
        settings = {"httpIdleTimeoutMs": 1000 * self.longest_call, "steeringMode": "all"}
        self.state_file("settings.json", json.dumps(settings | {"quietStartup": "header"}))
        self._card = self.read_only_file("card.md", self.instructions)

    def command(self, *, resuming: bool) -> Command:
        return self._command("--mode", "rpc")

    def tui(self, *, resuming: bool) -> Command:
        return self._command()

    def _command(self, *mode: str) -> Command:
        node = NODE.folder(self.stage.sandbox.harnesses) / "bin/node"
        argv: list[object] = [node, self.folder / "node_modules" / _NAME / "dist/bundle/cli.js"]
        argv += [*mode, "--provider", "rensei", "--model", self.brief.model]
        argv += ["--session-id", self.stage.job.session_id, "--append-system-prompt", self._card]
        argv += ["--tools", ",".join([*self.granted_tools(), "mcp__*"])]
        argv += ["--extension", self.hooks / "pi.js"]
        variables = {"PI_CODING_AGENT_DIR": str(self.state), "PI_OFFLINE": "1", "PI_TELEMETRY": "0"}
        return self.sandboxed([*argv, *_NOTHING_OF_THE_REPOSITORY], variables)

    def start(self) -> None:
        self.line.send({"id": "ready", "type": "get_state"})
        self.line.wait_for(lambda message: message.get("id") == "ready")

    def say(self, text: str) -> None:
        self.line.send({"type": "prompt", "message": text, "streamingBehavior": "steer"})

    def cancel(self) -> None:
        self.line.send({"type": "abort"})

    def events(self, message: Message) -> Iterator[Event]:
        match message:
            case {"type": "message_end", "message": {"role": "assistant"} as reply}:
                self.tokens += reply["usage"]["totalTokens"]
                self._error = reply.get("errorMessage", "")
                for block in reply["content"]:
                    yield Said("thought", block.get("thinking", ""))
                    yield Said("response", block.get("text", ""))
            case {"type": "tool_execution_start"}:
                yield called(message["toolName"], message["args"])
            case {"type": "tool_execution_end"}:
                text = text_of(message["result"]["content"])
                yield Returned(message["toolCallId"], text, message["isError"])
            case {"type": "agent_settled"}:
                yield TurnEnded(self._error)
            case {"type": "response", "success": False}:
                yield TurnEnded(message["error"])
