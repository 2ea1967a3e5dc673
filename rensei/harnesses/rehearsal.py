"""One session of a real harness, under the real runner and sandbox, against a scripted platform."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Literal
from uuid import UUID

import psutil

from apps.gateway.meter import Meter
from apps.policy.judge import judge
from apps.policy.layers import Policy
from apps.policy.vocabulary import Caller
from apps.runner import git
from apps.runner.harnesses import HARNESSES
from apps.runner.layout import Host, Layout
from apps.runner.protocol import (
    FROM_PROVIDER_HEADER,
    Brief,
    Checkout,
    Frame,
    Job,
    ToolCall,
    Toolchain,
    message_ids_in,
    message_name,
)
from apps.runner.provisions import Provisions
from rensei.harnesses import script
from rensei.harnesses.dialects import DIALECTS
from rensei.harnesses.person import Person
from rensei.harnesses.script import Json, Step
from rensei.home import harness_folder

TREE = "/workspace"
_TOOLS = ["read", "search", "edit", "write", "run", "finish"]
_TIMEOUT_SECONDS = 120
_FINISH = {"name": "finish", "description": "Give the verdict.", "inputSchema": {"type": "object"}}


@dataclass
class Rehearsal:
    harness: str
    folder: Path
    bwrap: str

    # What is played. `direct` is called before each answer, and may change any of it.
    script: list[Step] = field(default_factory=list)
    prompt: str = "# Ticket #1\n\nDo as the script says."
    files: dict[str, str] = field(default_factory=dict)
    policy: str = ""
    rulings: Literal["given", "down", "hung", "nonsense"] = "given"
    hidden: list[str] = field(default_factory=list)
    steering: list[str] = field(default_factory=list)
    mcp_result: str = "Your verdict is noted."
    stop: bool = False
    interactive: bool = False
    direct: Callable[[], object] = lambda: None

    # What happened.
    requests: list[Json] = field(default_factory=list)
    meters: list[Meter] = field(default_factory=list)
    asked: list[ToolCall] = field(default_factory=list)
    verdicts: list[Json] = field(default_factory=list)
    receipts: dict[str, int] = field(default_factory=dict)
    """For each message's text, the request after which it was acknowledged."""
    activity: list[Json] = field(default_factory=list)
    report: Json = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.dialect = DIALECTS[self.harness]
        self.layout = Layout(self.folder / "area")
        self.over = threading.Event()
        self.person = Person(self.over)

    def perform(self) -> None:
        self.layout.root.mkdir()
        with _Platform(self) as platform:
            threading.Thread(target=platform.serve_forever, args=[0.05], daemon=True).start()
            host = Host(str(self.layout.root), self.bwrap, str(harness_folder()), self.hidden)
            job = self._job(f"http://127.0.0.1:{platform.server_port}")
            command = [sys.executable, "-I", "-m", "apps.runner"]
            order = json.dumps({"host": asdict(host), "job": asdict(job)}).encode()
            try:
                with subprocess.Popen(command, stdin=subprocess.PIPE, env={}) as self._runner:
                    self._runner.communicate(order)
            finally:
                self.over.set()
                platform.shutdown()

    def _job(self, url: str) -> Job:
        commit = self._commit_the_files()
        wire, model = HARNESSES[self.harness].wires[0], self.dialect.model
        return Job(
            session_id=os.urandom(16).hex(),
            platform_url=url,
            runner_token="",
            agent_token="",
            checkout=Checkout(str(self.folder / "repo/.git"), TREE, "check", commit, commit),
            toolchain=Toolchain(),
            provisions=Provisions(),
            brief=Brief("development", 1, "Work.", self.prompt, _TOOLS, [], wire, model, 16_000),
            plugins={},
            harness=self.harness,
            command="",
            setup_command="",
            setup_must_pass=True,
            attachments={},
            commit_message="",
            timeout_seconds=_TIMEOUT_SECONDS,
            stall_seconds=0,
            patience_seconds=_TIMEOUT_SECONDS if self.rulings == "given" else 4,
            secrets=[],
            interactive=self.interactive,
        )

    def _commit_the_files(self) -> str:
        repository = self.folder / "repo"
        for name, text in {"README.md": "A project.\n", **self.files}.items():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            (repository / name).write_text(text)
        commit = "git init -q; git add -f .; git commit -qm Start; git rev-parse HEAD"
        return subprocess.check_output(
            ["sh", "-ec", commit], cwd=repository, env=git.ISOLATED, text=True
        ).strip()

    def has(self, name: str) -> bool:
        return (self.layout.tree / name).exists()

    def was_told(self, text: str) -> bool:
        """Whether the model's last request holds this."""
        return text in json.dumps(self.requests[-1:])

    def once_it_has(self, name: str, act: Callable[[], object]) -> None:
        """Act, in the background, when this file appears in the tree."""

        def watch() -> None:
            while not self.over.wait(0.05):
                if self.has(name):
                    act()
                    return

        self.meanwhile(watch)

    def meanwhile(self, act: Callable[[], object]) -> None:
        threading.Thread(target=act, daemon=True).start()

    def write_to_it(self, *texts: str) -> None:
        """Send messages, and return once the runner has had time to pass them on."""
        self.steering = [*self.steering, *(text for text in texts if text not in self.steering)]
        while texts[-1] not in self.said("steering") and not self.over.wait(0.05):
            pass
        time.sleep(0.3)

    def said(self, kind: str) -> str:
        return "\n".join(each["text"] for each in self.activity if each["kind"] == kind)

    def kill_the_sandbox(self) -> None:
        for child in psutil.Process(self._runner.pid).children():
            child.kill()


class _Platform(ThreadingHTTPServer):
    def __init__(self, rehearsal: Rehearsal) -> None:
        super().__init__(("127.0.0.1", 0), _Answer)
        self.rehearsal = rehearsal


class _Answer(BaseHTTPRequestHandler):
    server: _Platform

    def do_GET(self) -> None:
        self.send_error(405)

    def do_POST(self) -> None:
        self.play = play = self.server.rehearsal
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])) or "{}")
        route = self.path.split("/")[3]
        if route == "model":
            play.requests.append(body)
        play.direct()
        with suppress(OSError):
            getattr(self, f"_{route}", lambda body: self.send_error(404))(body)

    def _send(self, answer: Json | bytes, kind: str = "application/json") -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        if isinstance(answer, bytes):
            self.send_header(FROM_PROVIDER_HEADER, "1")
        self.end_headers()
        self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    def _sync(self, heartbeat: Json) -> None:
        self.play.activity += heartbeat["activity"]
        mail = [
            f"[{message_name(UUID(int=n))}] {text}" for n, text in enumerate(self.play.steering)
        ]
        self._send({"stop": self.play.stop, "steering": mail})

    def _frames(self, frames: Json) -> None:
        for frame in frames["frames"]:
            self.play.person.see(Frame(**frame))
        self._send({"wants_screen": False})

    def _pen(self, poll: Json) -> None:
        self._send(asdict(self.play.person.news()))

    def _receipts(self, receipts: Json) -> None:
        for message in message_ids_in(receipts["messages"]):
            self.play.receipts[self.play.steering[message.int]] = len(self.play.requests) - 1
        self._send({})

    def _report(self, report: Json) -> None:
        self.play.report = report
        self._send({})

    def _model(self, request: Json) -> None:
        wire = script.wire_of(self.path)
        stream = script.reply(wire, request, self.play.script)
        self.play.meters.append(meter := Meter(wire, streamed=True, request_bytes=0))
        meter.feed(stream)
        self._send(stream, "text/event-stream")

    def _rulings(self, asked: Json) -> None:
        play = self.play
        play.asked.append(call := ToolCall(**asked))
        caller = Caller("s", "p", "check", "development", play.harness, True, _TOOLS, [], [], [])
        if play.rulings == "given":
            policy = Policy(replace(Policy.org, text=play.policy))
            ruling = judge(caller, call, policy=policy, during_setup=False)
            self._send({"allowed": ruling.allowed, "reason": ruling.reason})
        elif play.rulings == "nonsense":
            self._send({"allowed": "certainly", "ok": True})
        elif play.rulings == "hung":
            play.over.wait()

    def _mcp(self, message: Json) -> None:
        params = message.get("params", {})
        results: dict[str, Any] = {
            "initialize": {
                "protocolVersion": params.get("protocolVersion"),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "scripted", "version": "1"},
            },
            "tools/list": {"tools": [_FINISH]},
            "tools/call": {"content": [{"type": "text", "text": self.play.mcp_result}]},
        }
        if message["method"] == "tools/call":
            self.play.verdicts.append(params["arguments"])
        reply = {"jsonrpc": "2.0", "id": message.get("id")}
        if "id" not in message:
            self.send_response(202)
            self.end_headers()
        elif message["method"] in results:
            self._send(reply | {"result": results[message["method"]]})
        else:
            self._send(reply | {"error": {"code": -32601, "message": "Method not found"}})

    def log_message(self, *args: Any, **kwargs: Any) -> None:
        """The terminal belongs to the checks' results."""
