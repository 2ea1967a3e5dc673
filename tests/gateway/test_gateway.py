import json
from decimal import Decimal

import pytest

from apps.gateway.meter import Meter
from apps.runner.protocol import Wire
from tests.support.agents import IMPLEMENT_OR_ESCALATE, ONLY_IMPLEMENT, agent, call
from tests.support.servers import INPUT_TOKENS, OUTPUT_TOKENS, Model

CALL_TOKENS = INPUT_TOKENS + OUTPUT_TOKENS


def ask(route="/v1/chat/completions", **body):
    return call(f"env['RENSEI_MODEL_URL'] + {route!r}", {"model": "test-model", **body})


def asks_or_gives_up():
    """An agent that cannot go on without its model."""
    return agent(develop=f"echo $RENSEI_ATTEMPT >> work.txt; {ask()} | grep -q ^200 || exit")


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


@pytest.mark.parametrize(
    ("provider", "route"), [("anthropic", "/v1/messages"), ("local", "/v1/chat/completions")]
)
def test_a_stream_is_passed_on_and_metered(team, repo, model, provider, route):
    script = agent(develop=f"{ask(route, stream=True)}; touch x")

    run = team.run(
        repo, model=model.choice(provider), agent_command=script, workflow=ONLY_IMPLEMENT
    )

    assert "Hello" in run.session()["output"]
    assert run.budget["tokens"] == CALL_TOKENS
    assert (run.budget["cost_usd"], run.budget["cost"]) == (None, "unknown (1,100 tokens)")


def test_a_stream_that_is_cut_before_its_count_is_not_free():
    meter = Meter(Wire.OPENAI_CHAT, streamed=True, request_bytes=4000)
    meter.feed(b'data: {"choices": [{"delta": {"content": "Hello"}}], "usage": null}\n\n')

    usage = meter.usage()

    assert (usage.input_tokens, usage.estimated) == (1001, True)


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
    team.post("secrets", name="key", value=model.key)
    costs = {"input_price": "100", "output_price": "1000", "session_cap_usd": "0.1"}
    profile = {"provider": "local", "model": "test-model", "base_url": model.url}
    team.post("profiles", name="dear", secret_name="key", **profile, **costs)
    script = agent(develop=f"{ask()}; {ask()}")
    team.post("assignments", arms=[{"harness": "command", "command": script, "profile": "dear"}])

    run = team.run(repo, agent_command=None, workflow=IMPLEMENT_OR_ESCALATE)

    assert (run.budget["cost"], len(model.calls)) == ("$0.20", 1)
    assert "the cap of the profile dear" in run.reason


def test_a_provider_that_fails_gives_way_to_the_next_arm_and_spends_no_retry(team, repo, serve):
    limited, spare = serve(Model), serve(Model)
    limited.failure = 429
    team.post("secrets", name="key", value=Model.key)
    for name, server in {"limited": limited, "spare": spare}.items():
        profile = {"provider": "local", "model": "test-model", "base_url": server.url}
        team.post("profiles", name=name, secret_name="key", **profile)
    arm = {"harness": "command", "command": asks_or_gives_up()}
    team.post("assignments", arms=[arm | {"profile": "limited"}, arm | {"profile": "spare"}])

    run = team.run(repo, agent_command=None, workflow=ONLY_IMPLEMENT)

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
