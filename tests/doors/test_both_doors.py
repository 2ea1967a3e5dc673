"""The official client, in both revisions, with each request going to another web process."""

import asyncio
from itertools import cycle

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.agents import ONLY_IMPLEMENT
from tests.support.swarm import Coordinator, project_of, second_web_process

TEN = {
    *("dispatch_child", "watch_session", "replay_session", "cancel_session"),
    *("get_session_receipt", "steer_child"),
    *("a2a_list_agents", "a2a_send_message", "a2a_inbox", "a2a_complete_task"),
}
MODES = {"2025-11-25": "legacy", "2026-07-28": "auto"}


@pytest.fixture(scope="module")
def ports(stack):
    with second_web_process(stack) as url:
        yield [httpx2.URL(each).port for each in (stack.url, url)]


def client(url, token, ports, revision):
    turns = cycle(ports)

    async def alternate(request):
        request.url = request.url.copy_with(port=next(turns))

    http = httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {token}"},
        event_hooks={"request": [alternate]},
        timeout=150,
        trust_env=False,
    )
    return Client(streamable_http_client(url, http_client=http), mode=MODES[revision])


async def use_all_ten(mcp, peer):
    """Returns each tool's schema and the shape of its result."""
    shapes = {}

    async def call(name, /, **arguments):
        result = await mcp.call_tool(name, arguments)
        assert not result.is_error, result
        shapes[name] = sorted(result.structured_content)
        return result.structured_content

    me = (await call("a2a_list_agents"))["you"]
    waiting = asyncio.create_task(call("a2a_inbox", wait_seconds=100))
    await call("dispatch_child", goal="Wait.", name="child", command="sleep 600")
    await asyncio.to_thread(peer.a2a_send_message, to=me, text="Ping")
    [mail] = (await waiting)["messages"]
    await call("a2a_complete_task", task_id=mail["task_id"], result="Pong")
    await call("a2a_send_message", to="child", text="Hello")
    await call("steer_child", session_id="child", text="Hurry.")
    await call("replay_session", session_id="child")
    await call("cancel_session", session_id="child")
    while (await call("watch_session", wait_seconds=100))["children"][0]["state"] != "cancelled":
        pass
    assert (await call("get_session_receipt"))["states"] == {"cancelled": 1}
    refusal = await mcp.call_tool("dispatch_child", {"goal": "Escape.", "pool": "unsandboxed"})
    assert (refusal.is_error, refusal.structured_content["code"]) == (True, "pool_not_granted")
    listed = (await mcp.list_tools()).tools
    return {
        t.name: (t.description, t.input_schema, shapes[t.name]) for t in listed if t.name in TEN
    }


@pytest.mark.parametrize("revision", MODES)
def test_both_doors_serve_the_same_ten_tools(stack, team, repo, ports, revision):
    project = project_of(team, repo)
    lead, peer = Coordinator(team, project), Coordinator(team, project, "peer")
    shows_its_token = 'echo "$RENSEI_TOKEN" | rev; echo holding; sleep 600'
    run = team.start(repo, agent_command=shows_its_token, workflow=ONLY_IMPLEMENT)
    token = run.until_held("implement").activity()[0]["text"].split()[0][::-1]

    async def through(url, token):
        async with client(url, token, ports, revision) as mcp:
            assert mcp.protocol_version == revision
            return await use_all_ten(mcp, peer)

    outside = asyncio.run(through(lead.url, lead.key))
    inside = asyncio.run(through(f"{stack.url}/agent/v1/mcp", token))
    run.cancel()

    assert outside == inside
    assert (
        set(outside)
        == TEN
        == {t["name"] for t in lead.post("tools/list").json()["result"]["tools"]}
    )
    assert [message["text"] for message in peer.a2a_inbox()["messages"]] == ["Pong"] * 2
