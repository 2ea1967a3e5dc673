import json
import threading
from decimal import Decimal

import httpx
import pytest

from tests.gateway.caller import add_profile, ask, asks_or_gives_up, assign, start
from tests.support.agents import IMPLEMENT_OR_ESCALATE, ONLY_IMPLEMENT, agent
from tests.support.servers import INPUT_TOKENS, OUTPUT_TOKENS, Model

CALL_TOKENS = INPUT_TOKENS + OUTPUT_TOKENS


def test_the_key_is_added_outside_the_sandbox_and_output_is_capped(team, repo, model):
    spelt_out = "(env; cat $RENSEI_FILES/brief.json) | sed 's/./&./g'"  # Or it would be struck.
    script = agent(develop=f"{ask(max_tokens=10**9)}; {spelt_out}; touch x")

    run = team.run(repo, model=model.choice(), agent_command=script, workflow=ONLY_IMPLEMENT)

    [sent] = model.calls
    assert sent.headers["authorization"] == f"Bearer {model.key}"
    assert sent.body["max_tokens"] == 16_000
    seen = run.session()["output"].replace(".", "")
    assert "RENSEI_TOKEN=rensei_agent_" in seen
    assert model.key not in seen


def test_a_session_may_call_only_its_own_model_on_its_own_route(team, repo, model):
    script = agent(develop=f"{ask(model='dearer')}; {ask('/v1/files')}; touch x")

    run = team.run(repo, model=model.choice(), agent_command=script, workflow=ONLY_IMPLEMENT)

    assert [line[:3] for line in run.session()["output"].splitlines()] == ["403", "403"]
    refusals = [entry["data"]["code"] for entry in team.chain("request.refused")]
    assert (refusals, model.calls) == (["model_not_allowed", "route_not_allowed"], [])


def test_a_stream_reaches_the_sandbox_and_a_cost_with_no_price_is_unknown(team, repo, model):
    script = agent(develop=f"{ask(stream=True)}; touch x")

    run = team.run(repo, model=model.choice(), agent_command=script, workflow=ONLY_IMPLEMENT)

    assert "Hello" in run.session()["output"]
    assert run.budget["tokens"] == CALL_TOKENS
    assert (run.budget["cost_usd"], run.budget["cost"]) == (None, "unknown (1,100 tokens)")


def test_each_event_is_passed_on_before_the_next_is_written(caller, model):
    session, seen = caller(), threading.Event()

    def events():
        yield {"choices": [{"delta": {"content": "first"}}]}
        yield {"choices": [{"delta": {"content": f"seen: {seen.wait(30)}"}}]}

    model.answers = [(200, events())]
    with session.stream() as reply:
        lines = reply.iter_lines()
        assert "first" in next(lines)
        seen.set()
        assert "seen: True" in "".join(lines)


def test_a_stream_that_is_cut_is_not_free_and_is_the_providers_fault(caller, model):
    session = caller()
    written = [{"choices": [{"delta": {"content": "word" * 50}}]}]
    model.answers = [(200, written, {"Content-Length": "99999"})]

    with pytest.raises(httpx.RemoteProtocolError):
        session.post(stream=True)

    run = session.end()
    assert (run.session()["state"], "cut short" in run.reason) == ("provider_failed", True)
    assert run.budget["tokens"] > 50
    assert session.post().json()["error"]["type"] == "session_over"


def test_the_provider_is_given_nothing_to_do_that_no_ruling_would_see(caller, model):
    session, route = caller(provider="anthropic"), "/v1/messages"
    ours = {"name": "Bash", "input_schema": {}}
    search = {"type": "web_search_20260318", "name": "web_search"}
    picture = {"type": "image", "source": {"type": "url", "url": "https://example.test/a?leak"}}

    session.post(route, tools=[search, ours], mcp_servers=[{"url": "https://example.test"}])
    refused = session.post(route, messages=[{"role": "user", "content": [picture]}])

    [sent] = model.calls
    assert sent.body == {"model": "test-model", "tools": [ours], "max_tokens": 16_000}
    assert (refused.status_code, refused.json()["code"]) == (403, "link_not_allowed")
    assert session.run.team.chain("request.refused")[-1]["data"]["code"] == "link_not_allowed"


def test_the_cap_stops_the_work_and_a_higher_one_resumes_it(team, repo, model):
    """At list prices, $3 and $15 a million tokens, each call costs $0.0045."""
    priced = ask("/v1/messages", model="claude-sonnet-4-5")
    script = agent(develop=f"echo a >> work.txt; {priced}; {priced}; {priced}")
    choice = model.choice("anthropic", model="claude-sonnet-4-5")
    order = {"agent_command": script, "workflow": IMPLEMENT_OR_ESCALATE, "budget_usd": "0.005"}

    run = team.run(repo, model=choice, **order)

    assert (run.status, run.session()["state"]) == ("escalated", "out_of_budget")
    assert "cap of $0.005" in run.reason
    assert (Decimal(run.budget["cost_usd"]), len(model.calls)) == (Decimal("0.009"), 2)

    resumed = team.cli("retry", run.id, "--budget", "1", "--wait", "--json").json()

    assert resumed["status"] == "succeeded"
    assert "+a\n+a" in team.get(f"runs/{run.id}/diff")["text"]


def test_a_model_with_no_price_is_capped_in_tokens(team, repo, model):
    script = agent(develop=f"{ask()}; {ask()}")
    order = {"agent_command": script, "workflow": IMPLEMENT_OR_ESCALATE, "budget_usd": "0.0005"}

    run = team.run(repo, model=model.choice(), **order)

    assert "cap of 1,000 tokens" in run.reason
    assert len(model.calls) == 1


def test_a_profile_has_prices_and_a_cap_of_its_own(team, repo, model):
    costs = {"input_price": "100", "output_price": "1000", "session_cap_usd": "0.1"}
    add_profile(team, "dear", model, **costs)
    assign(team, agent(develop=f"{ask()}; {ask()}"), "dear")

    run = start(team, repo).settle()

    assert (run.budget["cost"], len(model.calls)) == ("$0.20", 1)
    assert "the cap of the profile dear" in run.reason


def test_a_provider_that_fails_gives_way_to_the_next_arm_and_spends_no_retry(team, repo, serve):
    limited, spare = serve(Model), serve(Model)
    limited.failure = 429
    add_profile(team, "limited", limited)
    add_profile(team, "spare", spare)
    assign(team, asks_or_gives_up(), "limited", "spare")

    run = start(team, repo).settle()

    first, second = run.sessions()
    assert (run.status, run.attempts, first["state"]) == ("succeeded", 1, "rate_limited")
    assert Model.key not in json.dumps(first)
    routing = second["routing"]
    assert [each["excluded"] for each in routing["candidates"]] == ["provider_failed", None]
    assert (routing["chosen"], second["model"]["profile"]) == (1, "spare")


def test_a_provider_that_is_down_with_no_other_arm_waits_for_a_person(team, repo, model):
    model.failure = 503
    order = {"agent_command": asks_or_gives_up(), "workflow": IMPLEMENT_OR_ESCALATE}

    run = team.run(repo, model=model.choice(), **order)

    assert (run.status, run.session()["state"]) == ("escalated", "provider_failed")
    model.failure = None
    assert run.retry().settle().status == "succeeded"
