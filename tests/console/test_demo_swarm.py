import re

from tests.support.team import Run, Team


def test_the_demos_swarm_confers_and_merges(stack):
    owner = Team(stack, stack.owner_key)

    outcome = stack.cli("demo", "--swarm", "--yes", "--json")

    run = Run(owner, outcome.json())
    assert (run.status, run.attempts) == ("succeeded", 1), outcome.stderr
    assert re.search(r"http\S+/sign-in/\S+", outcome.stderr)[0].endswith(f"/runs/{run.id}/swarm/")
    assert [child["state"] for child in run.children] == ["passed"] * 3
    rail = owner.get("messages", run=run.id)["results"]
    hops = {(each["sender"].split(".")[0], each["recipient"].split(".")[0]) for each in rail}
    assert hops >= {("links", "counting"), ("counting", "links"), ("links", "reviewer")}
    for child in run.children:
        activity = owner.all(f"sessions/{child['session']}/activity")
        assert [each["text"] for each in activity if each["kind"] == "error"] == []
    change = owner.get(f"runs/{run.id}/diff")["text"]
    assert ("+def page_links" in change, "per_page - 1" in change) == (True, True)
