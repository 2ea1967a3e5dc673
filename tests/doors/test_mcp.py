import json

from tests.support.agents import ONLY_IMPLEMENT, call, python

OFFICIAL_CLIENT = """
import asyncio, os, httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

async def main():
    http = httpx2.AsyncClient(headers={"Authorization": "Bearer " + os.environ["RENSEI_TOKEN"]})
    transport = streamable_http_client(os.environ["RENSEI_MCP_URL"], http_client=http)
    async with Client(transport) as mcp:
        print("finish" in [tool.name for tool in (await mcp.list_tools()).tools])
        print((await mcp.call_tool("finish", {"verdict": "splendid"})).is_error)
        print((await mcp.call_tool("merge", {})).is_error)
        await mcp.call_tool("finish", {"verdict": "passed", "summary": "By MCP."})

asyncio.run(main())
"""


def test_the_official_client_gives_a_verdict_with_finish(team, repo):
    script = f"touch x; {python(OFFICIAL_CLIENT)}"

    run = team.run(repo, agent_command=script, workflow=ONLY_IMPLEMENT)

    session = run.session()
    assert session["output"].split() == ["True", "True", "True"]
    assert (session["state"], session["summary"]) == ("passed", "By MCP.")
    rulings = [(each["target"], each["allowed"]) for each in run.rulings()[1:]]
    assert rulings == [("rensei/finish", True), ("rensei/merge", False), ("rensei/finish", True)]


def test_a_verdict_that_the_policy_forbids_is_no_verdict(team, repo):
    team.post("policies", text="forbid (principal, action, resource is Tool);")
    params = {"name": "finish", "arguments": {"verdict": "passed"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    accept = {"Accept": "application/json, text/event-stream"}
    finish = call("env['RENSEI_MCP_URL']", message, headers=json.dumps(accept))

    run = team.run(repo, agent_command=f"touch x; {finish}", workflow=ONLY_IMPLEMENT)

    assert "Denied by the policy" in run.session()["output"]
    assert (run.status, run.session()["state"]) == ("failed", "failed")
    assert "gave no verdict" in run.reason


def test_only_a_running_sessions_token_opens_the_agents_routes(team):
    for route in ("mcp", "model/v1/messages", "rulings"):
        assert team.http.post(f"{team.stack.url}/agent/v1/{route}", json={}).status_code == 401
