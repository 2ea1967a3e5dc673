"""Pausing a run, and taking it back to one of its steps."""

from tests.support.agents import action, agent, gate, implement, step, workflow
from tests.support.waiting import eventually
from tests.workflows.building import open_steps, said, say, then


def test_a_paused_run_keeps_its_agents_work_and_takes_no_step_until_resumed(team, repo, latch):
    script = agent(develop=f"{latch.hold()}; echo 1 > a")
    steps = workflow(implement(), say("tell"))
    run = team.start(repo, workflow=steps, agent_command=script, toolchain=latch.toolchain)
    run.until_held("implement")

    assert team.post(f"runs/{run.id}/pause")["status"] == "paused"
    latch.release()
    pending = "SELECT FROM core_outboxevent WHERE org_id = %s"
    eventually(lambda: run.session()["ended_at"] and not team.stack.sql(pending, [team.me["org"]]))
    assert (open_steps(run), said(run)) == (["implement"], [])

    team.post(f"runs/{run.id}/resume")
    assert (run.settle().status, said(run), run.attempts) == ("succeeded", ["tell"], 1)


def test_a_paused_runs_gate_waits_for_the_resume(team, repo):
    run = team.run(repo, workflow=workflow(gate("ask", "approval", prompt="Go?")))

    team.post(f"runs/{run.id}/pause")

    assert "Resume it first" in team.refusal(f"runs/{run.id}/approve")["message"]
    assert team.post(f"runs/{run.id}/resume")["reason"] == "Go?"
    assert run.approve().settle().status == "succeeded"


def test_a_failed_run_is_retried_from_a_step_and_what_came_before_is_not_done_again(team, repo):
    steps = workflow(say("first"), implement(), action("test", "repo.test"), say("last"))
    run = team.run(repo, workflow=steps, test_command="false")
    assert run.status == "failed"

    run.retry(from_node="test", test_command="true").settle()

    assert (run.status, said(run), run.attempts) == ("succeeded", ["first", "last"], 1)
    assert [each["data"]["status"] for each in team.chain("run.ended")] == ["failed", "succeeded"]
    assert team.refusal(f"runs/{run.id}/retry", from_node="test")["code"] == "run_ended"


def test_a_retry_cannot_step_over_a_gate_that_an_earlier_pass_went_through(team, repo):
    more = step("more", "loop", maxRetries=1, branches={"again": "draft", "exhausted": "end"})
    run = team.run(
        repo, workflow=workflow(say("draft"), gate("ask", "approval"), say("ship"), more)
    )
    run.approve().settle().cancel()

    assert team.refusal(f"runs/{run.id}/retry", from_node="ship")["code"] == "not_on_the_way"
    run.retry(from_node="draft").settle()

    assert (run.status, said(run)) == ("waiting", ["draft", "ship", "draft", "draft"])


def test_nor_over_one_in_parallel_branches_that_a_loop_has_started_again(team, repo):
    aside = [
        *(then(each, "both") for each in (say("one"), gate("ask", "approval"))),
        then(gate("both", "join"), "ship"),
        then(say("ship"), "more"),
        step("more", "loop", maxRetries=1, branches={"again": "fix"}),
        then(say("fix"), "one", "ask"),
    ]
    run = team.run(repo, workflow=workflow(then(say("draft"), "one", "ask"), aside=aside))
    run.approve().settle()

    assert "start, draft, fix." in team.refusal(f"runs/{run.id}/retry", from_node="ship")["message"]
