"""Codex, over the JSON-RPC of its app server."""

import json
import shlex
import sys
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

from apps.runner.bubblewrap import Mount
from apps.runner.harnesses.adapter import (
    AdapterWithTui,
    Event,
    NotStarted,
    Returned,
    Said,
    TurnEnded,
    called,
    text_of,
)
from apps.runner.harnesses.line import Message
from apps.runner.harnesses.packages import ARCHITECTURE, SYSTEM, Package
from apps.runner.harnesses.patches import writes_in
from apps.runner.process import Command
from apps.runner.protocol import PLATFORM_SERVER, Gap, ToolCall, Wire

_PROCESSOR = {"x64": "x86_64", "arm64": "aarch64"}[ARCHITECTURE]
_TARGET = _PROCESSOR + ("-apple-darwin" if sys.platform == "darwin" else "-unknown-linux-musl")
_CONFIG = """\
model = {model}
model_provider = "rensei"
developer_instructions = {instructions}
approval_policy = "never"
# Our sandbox is the boundary. Codex's own, inside it, would cut tests off from services.
sandbox_mode = "danger-full-access"
web_search = "disabled"
check_for_update_on_startup = false
allow_login_shell = false
project_doc_max_bytes = 0
analytics.enabled = false
feedback.enabled = false
skills.include_instructions = false
tui.auto_recap = false
tui.show_tooltips = false

# The TUI would ask whether to change to each of these.
[notice.model_migrations]
"gpt-5.5" = "gpt-6-sol"
"gpt-5.6-luna" = "gpt-6-luna"
"gpt-5.6-sol" = "gpt-6-sol"
"gpt-5.6-terra" = "gpt-6-sol"

[features]
apps = false
daemon_auto_start = false
daemon_updates = false
goals = false
image_generation = false
multi_agent = false
plugins = false
unbounded_connection_retries = false
# What is typed into a running command is shown to no hook.
unified_exec_tty = false

# A trusted repository could switch the hook off.
[projects.{tree}]
trust_level = "untrusted"

[model_providers.rensei]
name = "rensei"
base_url = {url}
wire_api = "responses"
stream_idle_timeout_ms = {idle_ms}

[[hooks.PreToolUse]]
matcher = "*"
hooks = [{{type = "command", command = {hook}, timeout = {seconds}, onFailure = "block"}}]
"""
_SERVER = """
[mcp_servers.{name}]
url = {url}
required = true
tool_timeout_sec = {seconds}
default_tools_approval_mode = "approve"
omit_tools_from = {omitted}
"""
# The model would have to search for a deferred tool, and to ask a script if its wait was over.
_OFFERED_DIRECTLY = ["deferred", "code_mode"]


def _toml(template: str, **values: object) -> str:
    written = template.format(**{k: json.dumps(v, ensure_ascii=False) for k, v in values.items()})
    return written.replace("\x7f", r"\u007f")  # The one character that only TOML must escape.


class Codex(AdapterWithTui):
    title = "Codex"
    package = Package("codex", "0.177.3", "npm", "@openai/codex@{version}-" + SYSTEM)
    wires = (Wire.OPENAI_RESPONSES,)
    gaps = (Gap.READS_ARE_COMMANDS,)
    tools = {"Bash": ("shell.run", "command", "run"), "view_image": ("file.read", "path", "read")}
    covers = AdapterWithTui.covers - {"read_file"}
    tui_checks_in = False  # It runs no hook before its first turn.
    tui_question = "Folder access"  # Its first choice leaves the repository untrusted.
    tui_freezes_files = True

    def prepare(self) -> None:
        self._ids = count(1)
        self._thread = self._turn = ""
        config = _toml(
            _CONFIG,
            model=self.brief.model,
            instructions=self.instructions,
            tree=self.tree,
            url=f"{self.model_url}/v1",
            idle_ms=1000 * (self.patience + 600),
            hook=shlex.join(self.python(self.hooks / "command.py", "codex")),
            seconds=self.patience + 5,
        )
        if self.brief.context_tokens:
            config = f"model_context_window = {self.brief.context_tokens}\n{config}"
        for name, url in self.servers.items():
            omitted = _OFFERED_DIRECTLY if name == PLATFORM_SERVER else []
            config += _toml(_SERVER, name=name, url=url, seconds=self.longest_call, omitted=omitted)
        self.state_file("config.toml", config)

    def command(self, *, resuming: bool) -> Command:
        return self._command(["app-server"])

    def tui(self, *, resuming: bool) -> Command:
        # Read-only, because `/hooks` switches a hook off by writing to it.
        on_host = self.stage.sandbox.layout.outbox / self.state.name
        config = Mount(on_host / "config.toml", self.state / "config.toml")
        return self._command(["resume", self._thread, "--no-daemon"], config)

    def _command(self, arguments: list[str], *mounts: Mount) -> Command:
        program = self.folder / f"node_modules/@openai/codex/vendor/{_TARGET}/bin/codex"
        variables = {"CODEX_HOME": str(self.state), "RUST_LOG": "off"}
        return self.sandboxed([program, "--enable", "hooks", *arguments], variables, *mounts)

    def _request(self, method: str, **params: Any) -> int:
        self.line.send({"id": (request_id := next(self._ids)), "method": method, "params": params})
        return request_id

    def _call(self, method: str, **params: Any) -> Message:
        request_id = self._request(method, **params)
        reply = self.line.wait_for(lambda m: m.get("id") == request_id and "method" not in m)
        if "error" in reply:
            raise NotStarted(reply["error"].get("message"))
        return reply["result"]

    def start(self) -> None:
        client = {"name": "rensei", "version": "1"}
        self._call("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        self.line.send({"method": "initialized"})
        thread = {"cwd": self.tree, "approvalPolicy": "never", "sandbox": "danger-full-access"}
        self._trust_the_hook()
        if self._thread:
            self._call("thread/resume", threadId=self._thread, **thread)
        else:
            self._thread = self._call("thread/start", **thread)["thread"]["id"]
            # With no name, its TUI would spend a model call on making one up.
            self._call("thread/name/set", threadId=self._thread, name="Rensei")
        if [(each["trustStatus"], each["enabled"]) for each in self._hooks()] == [
            ("trusted", True)
        ]:
            check_in = self.python(self.hooks / "command.py")
            self._call("command/exec", command=check_in, sandboxPolicy={"type": "dangerFullAccess"})

    def _hooks(self) -> list[Message]:
        return self._call("hooks/list", cwds=[self.tree])["data"][0]["hooks"]

    def _trust_the_hook(self) -> None:
        """Codex skips an untrusted hook without a word."""
        ours = (hook for hook in self._hooks() if hook["source"] == "user")
        trust = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in ours}
        edit = {"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": trust}
        self._call("config/batchWrite", edits=[edit], reloadUserConfig=True)

    def say(self, text: str) -> None:
        # As a turn's own input, a `$name` in a ticket would pull in the skill of that name.
        item = {
            "type": "message",
            "role": "user",
            "content": [{"type": "input_text", "text": text}],
        }
        self._call("thread/inject_items", threadId=self._thread, items=[item])
        self._turn = self._call("turn/start", threadId=self._thread, input=[])["turn"]["id"]

    def steer(self, text: str) -> None:
        turn = {"threadId": self._thread, "expectedTurnId": self._turn}
        try:
            self._call("turn/steer", **turn, input=[{"type": "text", "text": text}])
        except NotStarted:  # The turn ended meanwhile.
            self.stage.spool.mail.put_back(text)

    def cancel(self) -> None:
        self._request("turn/interrupt", threadId=self._thread, turnId=self._turn)
        # The turn's command would run on.
        self._request("thread/backgroundTerminals/clean", threadId=self._thread)

    def is_an_aside(self, request: Message) -> bool:
        """A model that writes scripts is offered its tools as an item of the input."""
        offers = (item for item in request["input"] if item.get("type") == "additional_tools")
        return not any(offer.get("tools") for offer in [request, *offers])

    def calls(self, tool: str, arguments: Mapping[str, Any]) -> list[ToolCall]:
        if tool == "apply_patch":
            return writes_in(str(arguments.get("command")))
        return super().calls(tool, arguments)

    def events(self, message: Message) -> Iterator[Event]:
        params = message.get("params", {})
        match message.get("method"):
            case "item/completed":
                yield from _events_in(params["item"])
            case "hook/completed" if params["run"]["status"] != "completed":
                yield Said("error", " ".join(entry["text"] for entry in params["run"]["entries"]))
            case "thread/tokenUsage/updated":
                self.tokens = params["tokenUsage"]["total"]["totalTokens"]
            case "turn/completed" if params["turn"]["id"] == self._turn:
                yield TurnEnded((params["turn"].get("error") or {}).get("message", ""))


def _events_in(item: Message) -> Iterator[Event]:
    failed = item.get("status") != "completed"
    match item["type"]:
        case "reasoning":
            yield Said("thought", "\n".join(item["summary"]))
        case "agentMessage":
            yield Said("response", item["text"])
        case "commandExecution":
            yield called("shell", item["command"])
            output = f"{item['aggregatedOutput'] or ''}\n[Exit code {item['exitCode']}]"
            yield Returned(item["id"], output, failed=item["exitCode"] is None)
        case "fileChange":
            yield called("apply_patch", [change["path"] for change in item["changes"]])
            yield Returned(item["id"], "\n".join(each["diff"] for each in item["changes"]), failed)
        case "mcpToolCall":
            yield called(f"{item['server']}/{item['tool']}", item["arguments"])
            said = item["error"]["message"] if item["error"] else item["result"]["content"]
            yield Returned(item["id"], text_of(said), failed)
        case "imageView" | "webSearch" | "imageGeneration" | "collabAgentToolCall":
            yield Returned(item["id"], item["type"], failed=False)
