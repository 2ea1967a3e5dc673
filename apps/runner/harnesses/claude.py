"""Claude Code, over its stream of JSON lines."""

import json
import shlex
from collections.abc import Iterator
from uuid import uuid4

from apps.runner.harnesses.adapter import (
    NO_KEY,
    AdapterWithTui,
    Event,
    Returned,
    Said,
    TurnEnded,
    called,
    text_of,
)
from apps.runner.harnesses.line import Message
from apps.runner.harnesses.packages import SYSTEM, Package
from apps.runner.process import Command
from apps.runner.protocol import Gap, Wire

_BUILD = f"@anthropic-ai/claude-code-{SYSTEM}"
_SWITCHED_OFF = [
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS",  # One can import any file, with no ruling.
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
]
_QUIET_TUI = {
    "CLAUDE_CODE_DISABLE_AGENT_VIEW": "1",  # It starts sessions of its own.
    "CLAUDE_CODE_DISABLE_FEEDBACK_SURVEY": "1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
    # Each of these would call the model.
    "CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1",
    "CLAUDE_CODE_ENABLE_AWAY_SUMMARY": "0",
    "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "0",
}
_HEADLESS = ["--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json"]
_ASKS_FOR_A_SUMMARY = "CRITICAL: Respond with TEXT ONLY."
_COUNTS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")


class ClaudeCode(AdapterWithTui):
    title = "Claude Code"
    package = Package("claude", "2.1.358", "npm", _BUILD + "@{version}")
    wires = (Wire.ANTHROPIC,)
    gaps = (Gap.SEARCH_READS_FILES,)
    tools = {
        "Read": ("file.read", "file_path", "read"),
        "Glob": ("file.read", "path", "search"),
        "Grep": ("file.read", "path", "search"),
        "Edit": ("file.write", "file_path", "edit"),
        "Write": ("file.write", "file_path", "write"),
        "Bash": ("shell.run", "command", "run"),
    }
    covers = AdapterWithTui.covers | {"grep_search", "glob_files"}

    def prepare(self) -> None:
        self._conversation = str(uuid4())
        hooks = {"SessionStart": self._hook(), "PreToolUse": self._hook("claude")}
        settings = {"disableAllHooks": False, "hooks": hooks}
        remote = {"type": "http", "timeout": 1000 * self.longest_call}
        servers = {name: {"url": url, **remote} for name, url in self.servers.items()}
        self._options = {
            "--model": self.brief.model,
            # Nothing is approved beforehand, so a call that the hook does not allow cannot write.
            "--permission-mode": "dontAsk",
            "--setting-sources": "",
            "--settings": self.read_only_file("settings.json", json.dumps(settings)),
            "--mcp-config": self.read_only_file("mcp.json", json.dumps({"mcpServers": servers})),
            "--append-system-prompt-file": self.read_only_file("card.md", self.instructions),
            "--tools": ",".join(self.granted_tools()),
        }
        first_run = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [NO_KEY[-20:]]},
            "projects": {self.tree: {"hasTrustDialogAccepted": True}},
        }
        self.state_file(".claude.json", json.dumps(first_run))

    def _hook(self, *arguments: str) -> list[Message]:
        command = shlex.join(self.python(self.hooks / "command.py", *arguments))
        hook = {"type": "command", "command": command, "onFailure": "block"}
        return [{"matcher": "*", "hooks": [hook | {"timeout": self.patience + 5}]}]

    def command(self, *, resuming: bool) -> Command:
        return self._command(_HEADLESS, {}, resuming=resuming)

    def tui(self, *, resuming: bool) -> Command:
        return self._command([], _QUIET_TUI, resuming=resuming)

    def _command(self, mode: list[str], more: dict[str, str], *, resuming: bool) -> Command:
        options = self._options | {"--resume" if resuming else "--session-id": self._conversation}
        argv = [self.folder / "node_modules" / _BUILD / "claude", *mode]
        argv += ["--strict-mcp-config", "--disable-slash-commands"]
        argv += [f"{name}={value}" for name, value in options.items()]
        aliases = [f"ANTHROPIC_DEFAULT_{size}_MODEL" for size in ("HAIKU", "SONNET", "OPUS")]
        variables = {
            **dict.fromkeys(_SWITCHED_OFF, "1"),
            **dict.fromkeys(aliases, self.brief.model),
            "ANTHROPIC_API_KEY": NO_KEY,
            "ANTHROPIC_BASE_URL": self.model_url,
            "API_TIMEOUT_MS": str(1000 * (self.patience + 600)),
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(self.brief.max_output_tokens),
            "CLAUDE_CODE_MAX_RETRIES": "4",
            "CLAUDE_CONFIG_DIR": str(self.state),
            "ENABLE_TOOL_SEARCH": "false",
        }
        return self.sandboxed(argv, variables | more)

    def start(self) -> None:
        self._control("initialize")
        self.line.wait_for(lambda message: message.get("subtype") == "hook_response")

    def _control(self, subtype: str) -> None:
        request = {"request_id": subtype, "request": {"subtype": subtype}}
        self.line.send({"type": "control_request", **request})

    def say(self, text: str) -> None:
        # Without `client_composed`, an @path in a ticket would pull that file in.
        message = {"role": "user", "content": text}
        self.line.send({"type": "user", "message": message, "client_composed": True})

    def cancel(self) -> None:
        self._control("interrupt")

    def is_an_aside(self, request: Message) -> bool:
        """It asks for a summary with the tools in place, so that the provider's cache is hit."""
        last = [each for each in request["messages"] if each["role"] == "user"][-1]["content"]
        text = last if isinstance(last, str) else last[-1].get("text", "")
        return super().is_an_aside(request) or text.startswith(_ASKS_FOR_A_SUMMARY)

    def events(self, message: Message) -> Iterator[Event]:
        match message:
            case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                yield from filter(None, map(_event_in, blocks))
            case {"type": "result"}:
                models = message.get("modelUsage", {}).values()
                self.tokens = sum(usage[count] for usage in models for count in _COUNTS)
                error = message.get("result") or message["subtype"]
                yield TurnEnded(error if message["is_error"] else "")


def _event_in(block: Message) -> Event | None:
    match block["type"]:
        case "thinking":
            return Said("thought", block["thinking"])
        case "text":
            return Said("response", block["text"])
        case "tool_use":
            return called(block["name"], block["input"])
        case "tool_result":
            failed = bool(block.get("is_error"))
            return Returned(block["tool_use_id"], text_of(block.get("content")), failed)
    return None
