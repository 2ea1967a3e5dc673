import threading
from collections import Counter
from contextlib import contextmanager

import pytest

from tests.gateway.caller import add_profile, ask, asks_or_gives_up, assign, start
from tests.support.agents import agent
from tests.support.servers import Model
from tests.support.waiting import PATIENCE_SECONDS, eventually


@contextmanager
def pools_of(stack, capacity):
    [(usual,)] = stack.sql("SELECT max(capacity) FROM pools_pool")
    stack.sql("UPDATE pools_pool SET capacity = %s", [capacity])
    try:
        yield
    finally:
        stack.sql("UPDATE pools_pool SET capacity = %s", [usual])


class Held(Model):
    """Answers no call until the test lets it."""

    def __init__(self):
        super().__init__()
        self.let_go = threading.Event()

    def respond(self, request):
        if request.method == "POST":
            self.let_go.wait(PATIENCE_SECONDS)
        return super().respond(request)


@pytest.mark.parametrize(
    ("scope", "limit", "said"),
    [
        ("org", "limit_usd", "org has reached its cap of $1000 a month"),
        ("project", "limit_tokens", "project has reached its cap of 1,000 tokens a month"),
    ],
    ids=["money", "tokens"],
)
def test_five_agents_on_one_cap_stop_within_a_call_each_and_a_higher_cap_resumes_them(
    team, repo, serve, scope, limit, said
):
    """One call is enough to reach either cap."""
    model = serve(Held)
    add_profile(team, "ours", model, input_price="1000000", output_price="0")
    streams = f"{ask(stream=True)} | grep -q ^200 || exit"
    script = f"[ -e work.txt ] || {{ echo saved > work.txt; while :; do {streams}; done; }}"
    assign(team, agent(develop=script), "ours")

    with pools_of(team.stack, 50):
        runs = [start(team, repo, budget_usd="100000")]
        project = runs[0].project if scope == "project" else None
        cap = team.post("caps", project=project, **{limit: 1000})
        runs += [start(team, repo, budget_usd="100000") for _ in range(4)]
        eventually(lambda: len(model.calls) == 5)
    model.let_go.set()

    assert [run.settle().status for run in runs] == ["escalated"] * 5
    assert len(model.calls) == 5
    for run in runs:
        assert (run.session()["state"], said in run.reason) == ("out_of_budget", True)
        assert "+saved" in team.get(f"runs/{run.id}/diff")["text"]

    team.patch(f"caps/{cap['id']}", **{limit: 10_000})

    eventually(lambda: all(run.refresh().status == "succeeded" for run in runs))


def test_a_quota_that_runs_out_under_twenty_tickets_launches_nothing_and_costs_no_retry(
    team, repo, serve
):
    """Seventeen tickets have another candidate. Three have none, and go on at the reset."""
    spent, spare = serve(Held), serve(Model)
    quota = {"error": {"message": "You exceeded your quota.", "code": "insufficient_quota"}}
    spent.answers = [(429, quota, {"Retry-After": "86400"})]
    add_profile(team, "spent", spent)
    add_profile(team, "spare", spare)
    assign(team, agent(), "spent", "spare")
    alone = {"model": spent.choice(), "agent_command": asks_or_gives_up()}

    waiting = [start(team, repo, **alone)]
    eventually(lambda: spent.calls)
    with pools_of(team.stack, 0):
        waiting += [start(team, repo, **alone) for _ in range(2)]
        moving = [start(team, repo) for _ in range(17)]
        eventually(lambda: len(team.all("sessions")) == 20)
        spent.let_go.set()
        eventually(lambda: team.all("pauses"))

    assert [run.settle().status for run in moving] == ["succeeded"] * 17
    eventually(lambda: all("goes on by itself" in run.refresh().reason for run in waiting))
    launched = [each["model"]["api_root"] for each in team.all("sessions") if each["started_at"]]
    assert Counter(launched) == {f"{spent.url}/v1": 1, f"{spare.url}/v1": 17}
    assert len(spent.calls) == 1

    team.stack.sql("UPDATE profiles_pause SET until = now() WHERE org_id = %s", [team.me["org"]])

    for run in waiting + moving:
        assert (run.settle().way, run.attempts) == (["implement:passed"], 1)
    assert {each["state"] for each in team.all("sessions")} == {"rate_limited", "passed"}
