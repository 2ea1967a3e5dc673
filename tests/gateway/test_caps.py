from datetime import date

import pytest

from tests.gateway.caller import add_profile, ask, assign, start
from tests.support.agents import ESCALATE, agent, implement, verdict, workflow
from tests.support.team import Team
from tests.support.waiting import eventually

ASKS_TWICE = agent(develop=f"echo a >> work.txt; {ask()}; {ask()}")


def goes_on(run):
    eventually(lambda: run.refresh().status != "escalated")
    return run.settle()


def test_a_run_is_capped_in_tokens_from_the_command_line(team, repo, model):
    add_profile(team, "free", model, input_price="0", output_price="0")
    assign(team, ASKS_TWICE, "free")
    flags = ["--repo", repo, "--workflow", "-", "--budget-tokens", "1,000", "--json"]
    text = workflow(implement(branches={"blocked": "escalate"}), ESCALATE)

    run = team.cli("run", "Fix it", *flags, stdin=text).json()

    assert "cap of 1,000 tokens. Its work is saved. Retry with a higher --budget-t" in run["reason"]
    resumed = team.cli("retry", run["id"], "--budget-tokens", "5000", "--wait", "--json").json()
    assert (resumed["status"], resumed["budget"]["tokens"]) == ("succeeded", 3300)


def test_raising_a_profiles_cap_resumes_the_session_that_it_stopped(team, repo, model):
    profile = add_profile(team, "ours", model, session_cap_tokens=1000)
    assign(team, ASKS_TWICE, "ours")
    run = start(team, repo).settle()
    assert "the cap of the profile ours, 1,000 tokens" in run.reason

    team.patch(f"profiles/{profile['id']}", session_cap_tokens=5000)

    assert goes_on(run).status == "succeeded"
    assert [entry["actor"] for entry in team.chain("gate.resumed")] == ["system"]


def test_a_new_period_resumes_a_run_and_gives_it_no_more_retries(team, repo, model):
    """Its first pass fails, and the cap stops the second before it is launched."""
    add_profile(team, "ours", model)
    assign(team, agent(develop=f"{ask()}; {verdict('failed')}"), "ours")
    cap = team.post("caps", period="day", limit_tokens=1000)
    again = {"again": "implement", "exhausted": "escalate"}
    retry = {"id": "retry", "type": "loop", "config": {"maxRetries": 1}, "branches": again}
    work = implement(branches={"failed": "retry", "blocked": "escalate"})
    text = workflow(work, ESCALATE, aside=[retry])

    run = start(team, repo, workflow=text).settle()

    assert "The org has reached its cap of 1,000 tokens a day" in run.reason
    assert (run.session()["state"], run.session()["started_at"]) == ("out_of_budget", None)
    assert team.get(f"caps/{cap['id']}")["spend"]["tokens"] == 1100

    yesterday = "UPDATE profiles_dailyspend SET day = day - 1 WHERE org_id = %s"
    team.stack.sql(yesterday, [team.me["org"]])

    eventually(lambda: "Stopped after 2 passes" in run.refresh().reason)
    assert len(model.calls) == 2


def test_a_call_meets_only_its_own_orgs_caps_and_only_this_periods_spend(caller, stack):
    Team.in_a_new_org(stack).post("caps", limit_tokens=0)
    session = caller()
    team = session.run.team
    team.post("caps", period="month", limit_tokens=1000)
    assert session.post().status_code == 200

    last_month = "UPDATE profiles_dailyspend SET day = day - 31 WHERE org_id = %s"
    stack.sql(last_month, [team.me["org"]])

    assert [session.post().json().get("code") for _ in range(3)] == [
        None,
        "out_of_budget",
        "stopping",
    ]


def test_a_projects_cap_binds_no_other_project(team, repo, model):
    other = team.post("projects", name="Other", slug="other")
    cap = team.post("caps", project=other["id"], period="week", limit_usd="0")
    add_profile(team, "ours", model)
    assign(team, ASKS_TWICE, "ours")

    assert start(team, repo).settle().status == "succeeded"
    assert team.get(f"caps/{cap['id']}")["spend"]["tokens"] == 0
    assert date.fromisoformat(cap["since"]).weekday() == 0


def test_a_cap_is_set_by_an_admin_of_its_scope_and_seen_only_in_its_org(team):
    project = team.post("projects", name="App", slug="app")["id"]
    admin, member = (team.colleague(project=project, role=role) for role in ("admin", "member"))

    cap = admin.post("caps", project=project, limit_usd="10")

    assert admin.refusal("caps", limit_usd="10")["code"] == "org_admin_required"
    assert member.refusal(f"caps/{cap['id']}", method="DELETE")["code"] == "role_required"
    assert [len(each.all("caps")) for each in (member, team.colleague())] == [1, 0]
    assert Team.in_a_new_org(team.stack).all("caps") == []
    assert admin.request("DELETE", f"caps/{cap['id']}").status_code == 204


@pytest.mark.parametrize(
    ("cap", "said"),
    [
        ({}, "Give a limit in dollars, in tokens, or in both."),
        ({"limit_usd": "-1"}, "greater than or equal to 0"),
        ({"limit_tokens": 10**30}, "less than or equal to"),
        ({"limit_tokens": 1, "period": "year"}, "not a valid choice"),
    ],
)
def test_a_bad_cap_is_refused_in_a_line(team, cap, said):
    assert said in team.refusal("caps", **cap)["message"]
