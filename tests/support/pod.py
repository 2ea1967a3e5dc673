"""Agents that a test plays, each through its own sandbox's door."""

import os
from contextlib import suppress

import httpx
import psutil

from apps.runner.inside import DOOR
from tests.support.agents import implement, workflow
from tests.support.swarm import ACCEPT
from tests.support.waiting import eventually

_STANDS_BY = 'cd "$(dirname "$RENSEI_RESULT")"; touch up; until [ -e go ]; do sleep 0.1; done'


class Puppet:
    """Each tool is a method. `refused` is for a call that must fail."""

    def __init__(self, team, session_id):
        self.team, self.id = team, session_id
        started = "SELECT work_area_id FROM agent_sessions_session WHERE id = %s"
        area = eventually(lambda: team.stack.sql(started, [session_id])[0][0])
        self.area = team.stack.home / "work" / str(area)
        self.tree = self.area / "tree"
        eventually((self.area / "out/up").exists)
        self._inbox = os.open(self.area / "in", os.O_PATH)  # Its whole path is too long a name.
        door = httpx.HTTPTransport(uds=f"/proc/self/fd/{self._inbox}/{DOOR}", verify=False)
        self.http = httpx.Client(transport=door, base_url="http://127.0.0.1", timeout=150)
        self.spawned = []

    @classmethod
    def leading(cls, team, repo, card="pod-lead", **order):
        order.setdefault("workflow", workflow(implement(card=card)))
        run = team.start(repo, agent_command=_STANDS_BY, **order)
        lead = cls(team, eventually(lambda: run.sessions("implement"))[0]["id"])
        lead.run = run
        return lead

    def spawn(self, name, **options):
        child = self.spawn_subtask(goal="Do your part.", name=name, command=_STANDS_BY, **options)
        self.spawned.append(Puppet(self.team, child["session_id"]))
        self.spawned[-1].tree = self.tree
        return self.spawned[-1]

    def _call(self, tool, arguments, *, fails):
        call = {"method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        reply = self.http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, **call}, headers=ACCEPT)
        assert reply.is_success, reply.text
        result = reply.json()["result"]
        assert result.get("isError", False) == fails, result
        return result["structuredContent"]

    def __getattr__(self, tool):
        return lambda **arguments: self._call(tool, arguments, fails=False)

    def refused(self, tool, /, **arguments):
        return self._call(tool, arguments, fails=True)

    def ruling_on_its_own_edit(self, path):
        """What a harness's hook is told."""
        call = {"action": "file.write", "target": path, "tool": "edit"}
        return self.http.post("/rulings", json=call).json()

    def mail(self):
        rail = self.team.stack.sql(
            "SELECT text FROM swarm_message JOIN agent_sessions_session session "
            "ON recipient_id = origin WHERE session.id = %s AND kind = 'notice' ORDER BY number",
            [self.id],
        )
        return [text for (text,) in rail]

    def leave(self, verdict="passed"):
        self.finish(verdict=verdict)
        (self.area / "out/go").touch()
        self.until_ended()

    def kill(self):
        psutil.Process(int((self.area / "runner.lock").read_text())).kill()

    def until_ended(self):
        eventually(lambda: self.team.get(f"sessions/{self.id}")["ended_at"])

    def close(self):
        for each in self.spawned:
            each.close()
        with suppress(OSError):
            (self.area / "out/go").touch()
        self.http.close()
        os.close(self._inbox)
