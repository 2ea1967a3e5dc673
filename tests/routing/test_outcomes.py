"""What real runs teach, stage by stage."""

from apps.workflows import outcomes
from tests.gateway.caller import add_profile, asks_or_gives_up, assign, start
from tests.support.agents import (
    ESCALATE,
    IMPLEMENT_AND_TEST,
    action,
    agent,
    implement,
    verdict,
    workflow,
)
from tests.support.servers import Model
from tests.support.swarm import Coordinator, project_of
from tests.support.waiting import eventually


def rewards_of(run, node):
    ids = [session["routing"]["id"] for session in run.sessions(node)]
    return [run.team.get(f"decisions/{each}")["reward"] for each in ids]


def test_only_work_that_gets_past_tests_review_and_signoff_is_a_success(team, repo):
    develop = 'echo "$RENSEI_ATTEMPT" > fix.txt'
    review = f"if grep -q 1 fix.txt; then {verdict('failed', 'Not like that.')}; fi"
    run = team.run_until_signoff(repo, agent_command=agent(develop=develop, review=review))

    eventually(lambda: rewards_of(run, "implement") == [0, 1])
    assert rewards_of(run, "plan") == [0]
    assert rewards_of(run, "review") == [None, None]

    run.reject("Once more.").settle().approve().settle()

    eventually(lambda: rewards_of(run, "review") == [None, 0, 1])
    assert (run.status, rewards_of(run, "implement")) == ("succeeded", [0, 0, 1])
    with team.inside():
        outcomes.report(run.id)
    posteriors = team.get("routing/status")["posteriors"]
    counts = {each["work_type"]: each["rewards"] for each in posteriors}
    assert counts == {"development": 3, "qa": 2, "research": 1}
    last = run.session("implement")["id"]
    story = team.cli("routing", "explain", last).stdout
    assert "merge, at step" in story
    assert "  local (bubblewrap, isolation sealed): chosen\n" in story
    assert "isolation none): passed over: not_granted" in story
    assert story.endswith("Rebuilt, it matches.\n")
    browser = team.browser()
    assert "Signoff" in browser.get(f"/sessions/{last}/routing/").text
    for session in (last, run.session("test")["id"]):
        assert "passed over</span> not granted" in browser.get(f"/sessions/{session}/routing/").text


def test_a_cancellation_a_block_and_a_silent_reviewer_say_nothing_of_the_work(team, repo, latch):
    held = {"agent_command": agent(develop=latch.hold()), "toolchain": latch.toolchain}
    cancelled = team.start(repo, workflow=workflow(implement()), **held).until_held("implement")
    cancelled.cancel()
    may_block = workflow(implement(branches={"blocked": "escalate"}), ESCALATE)
    blocked = team.run(repo, workflow=may_block, agent_command=agent(develop=verdict("blocked")))
    reviewed = workflow(implement(), action("review", "agent.invoke", card="reviewer"))
    unreviewed = team.run(repo, workflow=reviewed, agent_command=agent(review="exit 1"))

    eventually(lambda: rewards_of(unreviewed, "review") == [0])
    for run in (cancelled, blocked, unreviewed):
        with team.inside():
            outcomes.report(run.id)
        assert rewards_of(run, "implement") == [None]


def test_failed_tests_and_cost_count_and_a_providers_outage_does_not(team, repo, serve):
    limited = serve(Model)
    limited.failure = 429
    add_profile(team, "limited", limited)
    add_profile(team, "dear", serve(Model), input_price="100", output_price="1000")
    assign(team, asks_or_gives_up(), "limited", "dear")

    run = team.run(repo, workflow=IMPLEMENT_AND_TEST, agent_command=None, test_command="false")

    eventually(lambda: rewards_of(run, "implement") == [None, 0])
    [posterior] = team.get("routing/status")["posteriors"]
    assert posterior["arm_key"].endswith("/local:test-model")
    assert (posterior["beta"], posterior["cost_usd"]) == (2, 0.2)


def test_crashes_and_a_budget_stop_are_no_evidence_and_two_crashes_pass_the_work_on(
    team, repo, serve
):
    add_profile(team, "ours", serve(Model))
    spender = {"harness": "command", "command": asks_or_gives_up(), "profile": "ours"}
    team.post("assignments", arms=[{"harness": "command", "command": "kill -9 $$"}, spender])
    team.post("caps", limit_tokens=0)

    run = start(team, repo).settle()

    sessions = run.sessions()
    assert [each["state"] for each in sessions] == ["crashed", "crashed", "out_of_budget"]
    assert sessions[2]["routing"]["candidates"][0]["excluded"] == "crashing"
    with team.inside():
        outcomes.report(run.id)
    assert rewards_of(run, "implement") == [None] * 3
    assert team.get("routing/status")["posteriors"] == []


def test_a_child_gets_the_arm_that_was_ruled_on_even_in_live_mode(team, repo):
    arms = [{"harness": "command", "command": agent(develop=f"echo {n} > x")} for n in (1, 2)]
    team.post("assignments", arms=arms)
    team.post("routing/configure", mode="live")

    child = Coordinator(team, project_of(team, repo)).dispatch_child(goal="Work.")

    routing = team.get(f"sessions/{child['session_id']}")["routing"]
    assert (len(routing["candidates"]), routing["basis"], routing["chosen"]) == (2, "pinned", 0)
