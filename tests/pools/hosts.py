"""Other machines: each has a network and processes of its own, and cannot see Rensei's home."""

import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from tests.pools import namespace
from tests.support.stack import ask_each, descendants_of, is_gone
from tests.support.waiting import eventually

_APART = ["--user", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
_PORT = 8700


class Host:
    def __init__(self, team, folder, *options, pool=None):
        self.team, self.name = team, folder.name
        self.home, self.log = folder / "state", folder / "daemon.log"
        folder.mkdir()
        pool = pool or daemon_pool_of(team)
        self.record = team.post("machines", name=self.name, pool=pool["id"])
        self._wire = Path(tempfile.mkdtemp(), "wire")
        self._listener = socket.create_server(str(self._wire), family=socket.AF_UNIX)
        self._lines, self._is_cut = [], False
        threading.Thread(target=self._carry, daemon=True).start()
        url, stack = f"http://127.0.0.1:{_PORT}", team.stack
        daemon = [stack.program, "daemon", "--url", url, "--token", self.record["token"], *options]
        inside = [sys.executable, "-I", namespace.__file__, self._wire, stack.home, str(_PORT)]
        with self.log.open("w") as log:
            self._process = subprocess.Popen(
                ["unshare", *_APART, *inside, *daemon],
                env=stack.environment | {"RENSEI_HOME": str(self.home)},
                cwd=folder,
                stdout=log,
                stderr=log,
            )

    def _carry(self):
        with suppress(OSError):
            while True:
                caller, _ = self._listener.accept()
                if self._is_cut:
                    caller.close()
                    continue
                self._lines.append(caller)
                platform = socket.create_connection(("127.0.0.1", self.team.stack.state["port"]))
                namespace.splice(caller, platform)

    @property
    def machine(self):
        return self.team.get(f"machines/{self.record['id']}")

    def until_ready(self):
        def is_ready():
            assert "exited" not in self.log.read_text(), self.log.read_text()
            return self.machine["state"] == "ready"

        eventually(is_ready)
        return self

    def act(self, action):
        return self.team.post(f"machines/{self.record['id']}/{action}")

    def _running(self, word):
        everything = descendants_of([psutil.Process(self._process.pid)])
        lines = ask_each(everything, psutil.Process.cmdline)
        return [process for process, line in lines.items() if word in line[:4]]

    def runners(self):
        folders = ask_each(self._running("apps.runner"), psutil.Process.cwd)
        return [process for process, folder in folders.items() if folder != "/"]

    def areas(self):
        return list(self.home.glob("daemon/work/*"))

    def restart_daemon(self):
        [daemon] = self._running("daemon")
        daemon.terminate()
        eventually(lambda: is_gone(daemon) and self._running("daemon"))

    def cut_off(self):
        self._is_cut = True
        for line in self._lines:
            with suppress(OSError):
                line.shutdown(socket.SHUT_RDWR)

    def reconnect(self):
        self._is_cut = False

    def kill(self):
        """As if its plug were pulled."""
        self._process.kill()
        self._process.wait()

    def close(self):
        self.kill()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        shutil.rmtree(self._wire.parent)


def daemon_pool_of(team):
    known = [each for each in team.all("pools") if each["name"] == "machines"]
    return known[0] if known else team.post("pools", name="machines", provider="daemon", capacity=9)
