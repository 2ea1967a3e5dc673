"""A person's own machine: a fresh home, and for a real program, a network that is only loopback."""

import json
import os
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

from apps.runner import bubblewrap, inside
from apps.runner.bubblewrap import Mount, Writable
from rensei.home import harness_folder
from rensei.stack import health
from tests.support.stack import RENSEI, Outcome

ROOT = Path(__file__).parents[2]


class Laptop:
    def __init__(self, team, home):
        self.team, self.home = team, home
        self.home.mkdir()
        self.environment = {"HOME": str(home), "PATH": os.defpath, "LANG": "C.UTF-8"}
        self._cleanups = ExitStack()

    def close(self):
        self._cleanups.close()

    def _run(self, command, *, env=None, cwd=None, stdin=""):
        done = subprocess.run(
            list(map(str, command)),
            env=self.environment | (env or {}),
            cwd=cwd or self.home,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=150,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return Outcome(done.args, done.returncode, done.stdout, done.stderr)

    def rensei(self, *arguments, **options):
        return self._run([RENSEI, *arguments], **options)

    def setup(self, *arguments, env=None, **options):
        host = {"RENSEI_URL": self.team.stack.url, "RENSEI_API_KEY": self.team.key, **(env or {})}
        return self.rensei("coordinator", "setup", "--json", *arguments, env=host, **options)

    def files(self):
        return {path: path.read_bytes() for path in self.home.rglob("*") if path.is_file()}

    def plugin_file(self, name):
        return json.loads((self.home / ".claude/skills/rensei" / name).read_text())

    def start(self, *command):
        """A part of the plugin, started as Claude Code starts it."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        process = subprocess.Popen(command, env=self.environment, cwd=self.home, **pipes)
        self._cleanups.enter_context(process)
        self._cleanups.callback(process.kill)
        return process

    def end_turn(self, *transcript, **event):
        """What the Stop hook tells the model, if anything."""
        path = self.home / "transcript.jsonl"
        path.write_text("".join(f"{json.dumps(entry)}\n" for entry in transcript))
        [[hook]] = [each["hooks"] for each in self.plugin_file("hooks/hooks.json")["hooks"]["Stop"]]
        event = json.dumps({"transcript_path": str(path), **event})
        done = self._run(["sh", "-c", hook["command"]], stdin=event)
        assert done.returncode == 0, done.stderr
        return done.stdout and done.json()["reason"]

    def run_walled_in(self, *command, model_port, env=None):
        """It reaches the test's stack and model at their own ports, and nothing else."""
        seen = [ROOT, Path(sys.prefix), Path(sys.base_prefix), harness_folder()]
        mounts = [Writable(self.home, self.home), *(Mount(path, path) for path in seen)]
        for port in (urlsplit(self.team.stack.url).port, model_port):
            mounts.append(Mount(door := self._door_to(port), door))
            command = (sys.executable, "-IS", inside.__file__, door, self.home, port, *command)
        bwrap = health.bwrap()
        return self._run([*bubblewrap.command_line(bwrap, mounts), *command], env=env)

    def _door_to(self, port):
        class Relay(socketserver.BaseRequestHandler):
            def handle(self):
                with socket.create_connection(("127.0.0.1", port)) as server:
                    inside.splice(self.request, server)

        folder = Path(self._cleanups.enter_context(tempfile.TemporaryDirectory()))
        door = socketserver.ThreadingUnixStreamServer(str(folder / inside.DOOR), Relay)
        door.daemon_threads = True
        threading.Thread(target=door.serve_forever, args=[0.02], daemon=True).start()
        self._cleanups.enter_context(door)
        self._cleanups.callback(door.shutdown)
        return folder
