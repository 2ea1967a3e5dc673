"""Calling the gateway as a session's agent does, from a script or from the test itself."""

import httpx

from apps.gateway.asgi import ROUTE
from tests.support.agents import IMPLEMENT_OR_ESCALATE, agent, call
from tests.support.servers import Model

CHAT = "/v1/chat/completions"
ROUTES = {
    "anthropic": "/v1/messages?beta=true",
    "openai_responses": "/v1/responses",
    "openai_chat": CHAT,
    "gemini": "/v1beta/models/test-model:generateContent",
}
STREAMING_ROUTES = ROUTES | {"gemini": "/v1beta/models/test-model:streamGenerateContent?alt=sse"}


def ask(route=CHAT, **body):
    return call(f"env['RENSEI_MODEL_URL'] + {route!r}", {"model": "test-model", **body})


def asks_or_gives_up():
    """An agent that cannot go on without its model."""
    return agent(develop=f"echo $RENSEI_ATTEMPT >> work.txt; {ask()} | grep -q ^200 || exit")


def add_profile(team, name, server, **fields):
    team.post("secrets", name="key", value=Model.key)
    usual = {"provider": "local", "model": "test-model", "secret_name": "key"}
    return team.post("profiles", name=name, **usual | {"base_url": server.url} | fields)


def assign(team, script, *profiles):
    arm = {"harness": "command", "command": script}
    return team.post("assignments", arms=[arm | {"profile": name} for name in profiles])


def start(team, repo, **order):
    """A run on whatever is assigned."""
    return team.start(repo, **{"agent_command": None, "workflow": IMPLEMENT_OR_ESCALATE, **order})


class Caller:
    """A session that waits while the test makes its calls. Its agent then gives no verdict."""

    def __init__(self, team, repo, latch, model, **profile):
        add_profile(team, "ours", model, **profile)
        spelt_out = "echo $RENSEI_TOKEN | sed 's/./&./g'"  # Or it would be struck.
        assign(team, f"{spelt_out}; {latch.hold()}", "ours")
        self.run = start(team, repo, toolchain=latch.toolchain).until_held("implement")
        token = self.run.activity()[0]["text"].split()[0].replace(".", "")
        self._latch = latch
        self.http = httpx.Client(
            base_url=team.stack.url + ROUTE,
            headers={"Authorization": f"Bearer {token}", "Connection": "close"},
            timeout=60,
            trust_env=False,
            verify=False,
        )

    def post(self, route=CHAT, **body):
        return self.http.post(route, json={"model": "test-model", **body})

    def stream(self, route=CHAT):
        return self.http.stream("POST", route, json={"model": "test-model", "stream": True})

    def end(self):
        self._latch.release()
        return self.run.settle()
