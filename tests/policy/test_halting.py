"""The stop switch."""

from tests.policy.rules import next_ask
from tests.support.agents import IMPLEMENT_AND_TEST, ONLY_IMPLEMENT, ONLY_TEST, agent
from tests.support.swarm import Coordinator, project_of
from tests.support.team import Team
from tests.support.waiting import eventually


def states(run, node=None):
    return [session["state"] for session in run.sessions(node)]


def test_a_stop_ends_every_session_and_lifting_it_goes_on_at_no_cost(team, repo, latch):
    laptop = Coordinator(team, project_of(team, repo))
    held = {"toolchain": latch.toolchain}
    develop = agent(
        develop=f"test -e half && touch rest || {{ touch half; {latch.hold('never')}; }}"
    )
    working = team.start(repo, agent_command=develop, workflow=IMPLEMENT_AND_TEST, **held)
    testing = team.start(repo, test_command=latch.hold(), workflow=ONLY_TEST, **held)
    working.until_held("implement")
    testing.until_held("test")

    assert team.colleague().refusal("halts")["status"] == 403
    assert "All agents are stopped" in team.cli("policy", "stop", "--reason", "A leak.").stdout
    assert team.post("halts")["reason"] == "A leak."

    new = team.start(repo, workflow=ONLY_IMPLEMENT)
    for run in (working, testing, new):
        eventually(lambda run=run: "all agents are stopped" in run.refresh().reason)
    eventually(lambda: states(working) == states(testing) == ["halted"])
    assert (new.status, new.sessions()) == ("running", [])
    assert "stopped all" in laptop.refused("a2a_list_agents")["message"]
    other_org = Team.in_a_new_org(team.stack)
    assert other_org.run(repo, workflow=ONLY_TEST).status == "succeeded"
    assert states(working) == states(testing) == ["halted"]

    latch.release()
    assert team.cli("policy", "resume").returncode == 0

    assert [run.settle().status for run in (working, testing, new)] == ["succeeded"] * 3
    assert (states(working, "implement"), working.attempts) == (["halted", "passed"], 1)
    assert (states(testing), testing.steps[-1]["output"]["flaky"]) == (["halted", "passed"], False)
    assert [each["type"] for each in team.chain("org.halted", "org.resumed")] == [
        "org.halted",
        "org.resumed",
    ]
    assert team.refusal("halts/lift")["code"] == "not_halted"


def test_a_stop_denies_the_call_that_waits_and_lets_no_model_be_called(team, repo, model):
    model.script = [("write", {"path": ".gitlab-ci.yml", "content": "x"})]
    run = team.start(repo, model=model.choice(), workflow=ONLY_IMPLEMENT)
    ask = next_ask(team)

    team.post("halts")

    eventually(lambda: states(run) == ["halted"])
    assert team.get(f"asks/{ask['id']}")["answer"] == "withdrawn"
    [ruling] = run.rulings()
    assert (ruling["allowed"], "stopped all" in ruling["reason"]) == (False, True)
    assert len(model.calls) == 1
    assert run.cancel().settle().status == "cancelled"
