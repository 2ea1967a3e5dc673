"""Their children have a spawn key's budget, and no run."""

import pytest

from tests.gateway.caller import add_profile, ask, asks_or_gives_up, assign
from tests.support.agents import verdict
from tests.support.swarm import Coordinator, project_of
from tests.usage.test_usage import table, usage


@pytest.fixture
def project(team, repo, model):
    add_profile(team, "dear", model, input_price="100", output_price="1000")
    assign(team, asks_or_gives_up(), "dear")
    return project_of(team, repo)


def test_their_children_are_in_every_report_under_the_keys_project(team, project):
    lead = Coordinator(team, project)
    lead.dispatch("helper", f"{ask()}; {verdict('passed')}")
    lead.ended("helper")

    for by in ("org", "project", "model", "ticket"):
        assert usage(team, "calls", "cost_usd", by=by, project=project) == [(1, "0.200000")]
    assert usage(team.colleague(), "calls") == []
    for sheet in (
        team.http.get("usage/csv/?by=ticket"),
        team.browser().get(f"/admin/usage/?by=ticket&project={project}&csv=1"),
    ):
        lines = [(row["project"], row["ticket"], row["title"]) for row in table(sheet)]
        assert (project, "", "Outside coordinators") in lines


@pytest.mark.parametrize(
    ("scope", "advice"),
    [
        ("org", "Dispatch again once an admin raises that cap"),
        ("project", "Dispatch again once an admin raises that cap"),
        ("spawn key", "Go on with a new key"),
    ],
)
def test_a_cap_stops_their_children_and_speaks_of_no_run(team, model, project, scope, advice):
    [project_id] = [each["id"] for each in team.all("projects") if each["slug"] == project]
    lead = Coordinator(team, project, budget_tokens=1000 if scope == "spawn key" else 10**6)
    if scope != "spawn key":
        team.post("caps", limit_tokens=1000, project=project_id if scope == "project" else None)

    lead.dispatch("helper", f"{ask()}; {asks_or_gives_up()}")
    stopped = lead.ended("helper")
    refusal = lead.refused("dispatch_child", goal="Go on.")

    assert (stopped["state"], len(model.calls)) == ("out_of_budget", 1)
    assert (refusal["code"], refusal["message"]) == ("budget_exhausted", stopped["reason"])
    assert f"The {scope} has reached its cap of 1,000 tokens" in stopped["reason"]
    assert advice in stopped["reason"]
