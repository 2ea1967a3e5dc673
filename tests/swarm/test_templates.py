from apps.workflows.language.source import template
from tests.support.agents import agent, verdict
from tests.support.swarm import script

EVERY_ROLE = script("""
    if "lead the agents who make it" in prompt:
        tool("dispatch_child", goal="Expect two.", name="reviewer", card="branch-reviewer")
        for name in ("a", "b"):
            tool("dispatch_child", goal=f"Make part-{name}.", name=name, hand_to="reviewer")
        ended("reviewer")
        for name in ("a", "b"):
            ended(name)
            tool("get_session_receipt", session_id=name, collect=True)
            sh(f"git merge --no-edit swarm/{name}")
    elif "Expect two." in prompt:
        for _ in range(2):
            mail = tool("a2a_inbox", wait_seconds=600)["messages"][0]
            tool("a2a_complete_task", task_id=mail["task_id"], result="Good.")
    elif "Make part-" in prompt:
        sh("touch $(basename $(git branch --show-current))")
""")


def hops(run):
    rail = run.team.get("messages", run=run.id)["results"]
    return [
        (m["sender"].split(".")[0], m["recipient"].split(".")[0], m["evidence"])
        for m in rail
        if m["kind"] == "handoff"
    ]


def test_a_swarms_work_goes_to_one_signoff(team, repo):
    run = team.run_until_signoff(repo, agent_command=EVERY_ROLE, workflow=template("swarm"))
    run.approve().settle()

    assert (run.status, repo.files()) == ("succeeded", ["README.md", "a", "b"])
    assert sorted(hops(run)) == [
        ("a", "reviewer", "live"),
        ("b", "reviewer", "live"),
        ("plan", "review", "live"),
    ]
    assert len(team.chain("gate.opened")) == 1


def test_the_handoffs_between_stages_are_on_the_rail(team, repo):
    review = f"if [ $RENSEI_ATTEMPT = 1 ]; then {verdict('failed', 'Once more.')}; fi"
    run = team.run_until_signoff(
        repo, agent_command=agent(plan=verdict("passed", "The plan."), review=review)
    )

    rail = team.get("messages", run=run.id)["results"]
    assert hops(run) == [
        ("plan", "implement", "live"),
        ("implement", "review", "live"),
        ("review", "implement-2", "live"),
        ("implement-2", "review-2", "live"),
    ]
    assert [message["text"] for message in rail[::2]] == ["The plan.", "Once more."]
    assert rail[1]["facts"]["steps"] == {
        "implement": "passed",
        "test": "passed",
        "drift": "reported",
    }
    assert [message["task_state"] for message in rail[:2]] == ["completed", "failed"]
