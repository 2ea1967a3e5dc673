"""What real runs teach, stage by stage."""

from apps.workflows import outcomes
from tests.gateway.caller import add_profile, ask, assign
from tests.support.agents import ESCALATE, action, agent, implement, verdict, workflow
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
    assert "merge, at step" in team.cli("routing", "explain", last).stdout
    assert "Signoff" in team.browser().get(f"/sessions/{last}/routing/").text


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


def test_failed_tests_count_at_once_and_so_does_what_the_session_cost(team, repo, model):
    add_profile(team, "dear", model, input_price="100", output_price="1000")
    assign(team, agent(develop=f"{ask()}; echo fixed > fix.txt"), "dear")
    flow = workflow(implement(), action("test", "repo.test"))

    run = team.run(repo, workflow=flow, agent_command=None, test_command="false")

    eventually(lambda: rewards_of(run, "implement") == [0])
    [posterior] = team.get("routing/status")["posteriors"]
    assert posterior["arm_key"].endswith("/local:test-model")
    assert (posterior["beta"], posterior["cost_usd"]) == (2, 0.2)
