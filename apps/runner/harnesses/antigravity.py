"""Antigravity, through Google's SDK, which `bridges/antigravity.py` runs in the sandbox."""

import json
from collections.abc import Iterator

from apps.runner.harnesses.adapter import NO_KEY, Adapter, Event, Returned, Said, TurnEnded, called
from apps.runner.harnesses.line import Message
from apps.runner.harnesses.packages import Package
from apps.runner.process import Command
from apps.runner.protocol import Gap, Wire


class Antigravity(Adapter):
    title = "Antigravity"
    package = Package("antigravity", "0.1.22", "pip", "google-antigravity=={version}")
    wires = (Wire.GEMINI, Wire.OPENAI_CHAT)
    gaps = (Gap.UNHOOKED_TOOL,)
    tools = {
        "view_file": ("file.read", "AbsolutePath", "read"),
        "edit_file": ("file.write", "TargetFile", "edit"),
        "create_file": ("file.write", "TargetFile", "write"),
        "run_command": ("shell.run", "CommandLine", "run"),
    }

    def prepare(self) -> None:
        self._conversation = None
        setup = {
            "wire": self.wire,
            "model": self.brief.model,
            "url": self.model_url,
            "key": NO_KEY,
            "instructions": self.instructions,
            "tools": self.granted_tools(),
            "servers": self.servers,
            "longest_call": self.longest_call,
            "state": str(self.state),
            "hook": str(self.hooks / "command.py"),
        }
        self._setup = self.read_only_file("antigravity.json", json.dumps(setup))

    def command(self, *, resuming: bool) -> Command:
        argv = [self.folder / "bin/python", "-I", self.bridges / "antigravity.py", self._setup]
        return self.sandboxed([*argv, *filter(None, [self._conversation])], {})

    def start(self) -> None:
        self.line.wait_for(lambda message: message.get("ready"))

    def say(self, text: str) -> None:
        self.line.send({"say": text})

    def cancel(self) -> None:
        self.line.send({"cancel": True})

    def events(self, message: Message) -> Iterator[Event]:
        self._conversation = message.get("conversation") or self._conversation
        match message:
            case {"thought": thought, "response": response}:
                yield Said("thought", thought)
                yield Said("response", response)
            case {"tool": tool, "input": arguments}:
                yield called(tool, arguments)
            case {"result": text, "id": call_id, "failed": failed}:
                yield Returned(call_id, text, failed)
            case {"ended": error, "tokens": tokens}:
                self.tokens = tokens
                yield TurnEnded(error)
