"""Coordinators: one outside the platform with a spawn key, and scripts that act as one inside."""

import json
import socket
import subprocess
import sys
import textwrap
from contextlib import contextmanager

import httpx

from rensei.stack.health import is_healthy
from tests.support.agents import python
from tests.support.waiting import eventually

ACCEPT = {"Accept": "application/json, text/event-stream"}

_IN_A_SANDBOX = """
import json, os, sys, subprocess, urllib.request

prompt = sys.stdin.read()

def tool(tool_name, /, **arguments):
    params = {"name": tool_name, "arguments": arguments}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    request = urllib.request.Request(os.environ["RENSEI_MCP_URL"], body.encode(), headers)
    return json.load(urllib.request.urlopen(request))["result"]["structuredContent"]

def ended(name):
    while True:
        seen = tool("watch_session", session_id=name, wait_seconds=600)["session"]
        if seen["state"] not in ("queued", "running", "testing"):
            return seen

def sh(command):
    return subprocess.check_output(command, shell=True, text=True).strip()

def finish(said="Done.", verdict="passed"):
    tool("finish", verdict=verdict, summary=said if isinstance(said, str) else json.dumps(said))
    sys.exit()
"""


def script(source):
    """An agent's command in Python, which has `prompt`, `tool`, `ended`, `sh` and `finish`."""
    return python(f"{_IN_A_SANDBOX}\n{textwrap.dedent(source)}\nfinish()")


WAITS_FOR_EVER = "echo ready; sleep 600"


def project_of(team, repo, **environment):
    """The slug of a new project whose default environment binds the repository."""
    project = team.post("projects", name="App", slug=f"app-{len(team.all('projects'))}")
    repository = team.post("repositories", project=project["id"], location=str(repo))
    [default] = [each for each in team.all("environments") if each["project"] == project["id"]]
    fields = {"repository": repository["id"], "test_command": "true", **environment}
    team.patch(f"environments/{default['id']}", **fields)
    return project["slug"]


class Coordinator:
    """Each tool is a method. `refused` is for a call that must fail."""

    def __init__(self, team, project, name="laptop", **order):
        self.team = team
        self.record = team.post("spawn-keys", name=name, project=project, **order)
        self.key, self.handle = self.record["key"], self.record["handle"]
        self.url = f"{team.stack.url}/mcp"

    def post(self, method, **params):
        return httpx.post(
            self.url,
            json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params},
            headers={"Authorization": f"Bearer {self.key}", **ACCEPT},
            timeout=150,
            trust_env=False,
            verify=False,
        )

    def _call(self, tool, arguments, *, fails):
        reply = self.post("tools/call", name=tool, arguments=arguments)
        assert reply.is_success, reply.text
        result = reply.json()["result"]
        assert result.get("isError", False) == fails, result
        assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        return result["structuredContent"]

    def __getattr__(self, tool):
        return lambda **arguments: self._call(tool, arguments, fails=False)

    def refused(self, tool, /, **arguments):
        return self._call(tool, arguments, fails=True)

    def dispatch(self, name, command, **arguments):
        return self.dispatch_child(goal="Do your part.", name=name, command=command, **arguments)

    def until(self, name, *states):
        def look():
            seen = self.watch_session(session_id=name)["session"]
            return seen["state"] in states and seen

        return eventually(look)

    def ended(self, name):
        def look():
            seen = self.watch_session(session_id=name, wait_seconds=10)["session"]
            return seen["state"] not in ("queued", "running", "testing") and seen

        return eventually(look)

    def rail(self):
        return self.team.get("messages", spawn_key=self.record["id"])["results"]


@contextmanager
def second_web_process(stack):
    """Yields the address of one more web process of the stack, on a port of its own."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        descriptor = listener.fileno()
        command = [sys.executable, "-I", "-m", "rensei.stack.roles", "web", str(descriptor)]
        with subprocess.Popen(command, env=stack.environment, pass_fds=[descriptor]) as web:
            try:
                url = f"http://127.0.0.1:{listener.getsockname()[1]}"
                eventually(lambda: is_healthy(url))
                yield url
            finally:
                web.kill()
