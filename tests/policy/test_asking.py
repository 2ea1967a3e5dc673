"""A rule that asks a person, on each way by which a call can come."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from uuid import UUID

import httpx
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.runner.protocol import RUNNER_ROUTES, ToolCall
from apps.runner.stage import Stage
from apps.sessions.calls import ROUTES
from apps.sessions.rulings import rule
from tests.policy.rules import answer, next_ask, on_program
from tests.projects.places import said_in
from tests.support.agents import ONLY_IMPLEMENT, agent, python
from tests.support.swarm import Coordinator, project_of, script
from tests.support.waiting import eventually

CI = ".github/workflows/ci.yml"
QUERIES_FOR_A_RULING = 6


@pytest.mark.usefixtures("no_phases")
def test_the_native_agent_waits_for_each_answer_and_is_told_why(team, repo, model):
    team.post("policies", text=on_program("sleep", '@id("brief") @ask("1s")'))
    write = ("write", {"path": CI, "content": "on: push\n"})
    model.script = [write, write, ("run", {"command": "sleep 0"}), ("read", {"path": ".env"})]
    run = team.start(repo, model=model.choice(), workflow=ONLY_IMPLEMENT)

    first = next_ask(team)
    assert (first["action"], first["target"]) == ("file.write", CI)
    assert eventually(lambda: first["id"][:8] in run.refresh().reason)
    assert CI in team.cli("policy", "asks").stdout
    viewer = team.colleague(project=run.project, role="viewer")
    assert viewer.refusal(f"asks/{first['id']}/allow")["status"] == 403
    assert team.colleague().refusal(f"asks/{first['id']}/allow")["status"] == 404
    assert team.cli("policy", "deny", first["id"][:8], "--note", "Not on Friday.").returncode == 0
    assert team.refusal(f"asks/{first['id']}/allow")["code"] == "already_answered"
    member = team.colleague(project=run.project, role="member")
    answer(member, next_ask(team), "allow")

    assert (run.settle().status, run.reason) == ("succeeded", "")
    told = str(model.calls[-1].body["messages"])
    for words in ("They wrote: Not on Friday.", "nobody answered in time", "Use a template"):
        assert words in told
    assert [each["allowed"] for each in run.rulings()] == [False, True, False, False, True]
    answers = team.chain("ask.answered")
    assert [each["data"]["answer"] for each in answers] == ["denied", "allowed", "timed_out"]
    assert len({each["actor"] for each in answers}) == 3
    assert team.chain("ruling.allowed")[0]["data"]["ask"] == answers[1]["data"]["ask"]


def test_what_a_command_writes_unseen_is_ruled_on_before_it_is_delivered(team, repo):
    def writing(path):
        script = python(f"import os; os.renames('README.md', {path!r}); open('kept', 'w')")
        return team.start(repo, agent_command=agent(develop=script), workflow=ONLY_IMPLEMENT)

    secret = writing("app/.env").settle()
    assert (secret.status, secret.head_sha) == ("failed", secret.session()["delivered_sha"])
    assert "delivered. Left out: app/.env. Denied by the policy: no-secret-files." in secret.reason
    diff = team.get(f"runs/{secret.id}/diff")["text"]
    assert ("b/kept" in diff, ".env" in diff) == (True, False)

    run = writing(CI)
    ask = next_ask(team)
    assert (ask["target"], run.session()["delivered_sha"]) == (CI, "")
    answer(team, ask, "allow")
    assert run.settle().status == "succeeded"
    assert run.head_sha


def test_connections_and_mcp_calls_wait_too_and_an_agent_cannot_answer(team, repo, serve):
    host = serve()
    address = host.url.removeprefix("http://")
    project_of(team, repo, hosts=[address], private_addresses=[address])
    asks = "@ask forbid (principal, action, resource is {});"
    team.post("policies", text=asks.format("Host") + asks.format("Tool"))
    agents_own = script(f"""
        print(os.environ["RENSEI_TOKEN"][::-1], "." * 1000, flush=True)
        os.environ["no_proxy"] = ""
        for _ in range(2):
            urllib.request.build_opener().open({host.url!r})
        os.environ["no_proxy"] = "127.0.0.1"
        sh("touch x")
    """)
    run = team.start(repo, agent_command=agents_own, workflow=ONLY_IMPLEMENT)

    egress = next_ask(team)
    assert (egress["action"], egress["target"], host.requests) == ("net.connect", address, [])
    token = eventually(lambda: said_in(run)).split()[0][::-1]
    as_the_agent = {"Authorization": f"Bearer {token}"}
    refused = team.http.post(f"asks/{egress['id']}/allow/", json={}, headers=as_the_agent)
    assert refused.json()["code"] == "agent_token"
    answer(team, egress, "allow")

    mcp = next_ask(team)
    assert (mcp["target"], len(host.requests)) == ("rensei/finish", 2)
    with team.inside():
        _, heartbeat = ROUTES[f"{RUNNER_ROUTES}/sync"]
        assert heartbeat(UUID(mcp["session"]), b'{"activity": []}')["is_asking"]
        rule(UUID(mcp["session"]), ToolCall("shell.run", "ls"))
        with CaptureQueriesContext(connection) as queries:
            rule(UUID(mcp["session"]), ToolCall("shell.run", "ls"))
    assert len(queries) == QUERIES_FOR_A_RULING, [query["sql"][:70] for query in queries]
    answer(team, mcp, "allow")
    assert run.settle().status == "succeeded"


def test_a_sessions_time_stands_still_while_a_person_is_asked():
    clock = SimpleNamespace(seconds=0, now=lambda: clock.seconds)
    spool = SimpleNamespace(is_asking=True, stop_requested=False, fenced=False)
    job, pen = SimpleNamespace(timeout_seconds=10, stall_seconds=0), SimpleNamespace(is_held=False)
    warden = SimpleNamespace(breach="")
    is_over = Stage(job, None, None, None, spool, None, clock, None, None, pen, warden).watch(None)

    clock.seconds = 600
    assert not is_over()
    clock.seconds, spool.is_asking = 609, False
    assert not is_over()
    clock.seconds = 611
    assert is_over()


def test_an_outside_coordinator_waits_and_a_yes_does_not_outweigh_a_newer_forbid(team, repo):
    laptop = Coordinator(team, project_of(team, repo))
    forbid = "forbid (principal, action, resource is Tool);"
    team.post("policies", text=f"@ask {forbid}")

    with ThreadPoolExecutor() as pool:
        listing = pool.submit(laptop.a2a_list_agents)
        ask = next_ask(team)
        its_own = {"Authorization": f"Bearer {laptop.key}"}
        reply = team.http.post(f"asks/{ask['id']}/allow/", json={}, headers=its_own)
        assert reply.status_code == httpx.codes.UNAUTHORIZED
        answer(team, ask, "allow")
        assert "agents" in listing.result()

        again = pool.submit(laptop.refused, "a2a_list_agents")
        ask = next_ask(team)
        team.post("policies", text=f"@ask {forbid} {forbid}")
        answer(team, ask, "allow")
        assert again.result()["code"] == "denied"
