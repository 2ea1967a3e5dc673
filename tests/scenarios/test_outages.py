"""Ticket to merge: processes die, the host sleeps, and nothing happens for a day."""

import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import redis

from rensei.stack.health import is_healthy
from tests.policy.rules import answer, next_ask, on_program
from tests.support.agents import ONLY_IMPLEMENT, agent, implement, workflow
from tests.support.stack import Stack, is_gone, signal_all
from tests.support.swarm import Coordinator, project_of
from tests.support.team import Team
from tests.support.waiting import eventually

LEASE_SECONDS = 5
ROUND_SECONDS = 0.5


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    settings = {
        "RENSEI_LEASE_SECONDS": str(LEASE_SECONDS),
        "RENSEI_RECONCILE_SECONDS": str(ROUND_SECONDS),
    }
    with closing(Stack(tmp_path_factory.mktemp("outages"), **settings)) as stack:
        stack.up()
        yield Team(stack, stack.owner_key)


def kill_everything_and_restart(stack):
    processes = stack.every_process()
    signal_all(processes, signal.SIGSTOP)  # So that none has time to react to another's death.
    signal_all(processes, signal.SIGKILL)
    eventually(lambda: all(map(is_gone, processes)))
    stack.up()


def test_every_process_is_killed_at_each_stage_and_no_effect_is_repeated(team, repo, latch):
    repo.make_bare()
    pushes = latch.folder / "pushes"
    # The push has happened by the time that this hook holds it, but we have not heard so.
    repo.hook(
        "post-receive", f"cat >> {pushes}; until [ -e {latch.folder}/push ]; do sleep .1; done"
    )
    script = agent(
        plan=latch.hold("plan"),
        develop=f"echo fixed >> fix.txt; {latch.hold('implement')}",
        review=latch.hold("review"),
    )
    before = len(team.chain())
    run = team.start(
        repo, agent_command=script, test_command=latch.hold("test"), toolchain=latch.toolchain
    )

    for stage in ("plan", "implement", "test", "review"):
        run.until_held(stage)
        kill_everything_and_restart(team.stack)
        latch.release(stage)
    eventually(lambda: pushes.exists() and run.branch in pushes.read_text())
    kill_everything_and_restart(team.stack)
    assert run.settle().status == "waiting"
    kill_everything_and_restart(team.stack)
    run.approve()
    eventually(lambda: "refs/heads/main" in pushes.read_text())
    kill_everything_and_restart(team.stack)

    assert (run.settle().status, run.attempts) == ("succeeded", 1)
    assert [session["state"] for session in run.sessions()] == ["crashed", "passed"] * 4
    assert (repo.tip(), repo.read("fix.txt")) == (run.merge_sha, "fixed")
    assert len(pushes.read_text().splitlines()) == 2
    assert len(team.get(f"tickets/{run.ticket}")["comments"]) == 1
    effects = Counter(entry["type"] for entry in team.chain()[before:])
    for effect in ("pull_request.opened", "gate.approved", "pull_request.merged", "ticket.closed"):
        assert effects[effect] == 1


def test_a_session_outlives_the_platform(team, repo, latch):
    script = agent(develop=f"{latch.hold()}; echo while away | tee x")
    order = {"agent_command": script, "workflow": ONLY_IMPLEMENT, "toolchain": latch.toolchain}
    run = team.start(repo, **order).until_held("implement")

    assert "Sessions under way (1)" in team.stack.cli("down").stdout
    latch.release()
    eventually(lambda: list(team.stack.home.glob("work/*/tree/x")))
    team.stack.up()

    assert run.settle().status == "succeeded"
    assert [session["output"] for session in run.sessions()] == ["holding\nwhile away\n"]


def test_a_long_poll_is_told_that_the_stack_is_stopping(team, repo):
    lead, before = Coordinator(team, project_of(team, repo)), len(team.chain())
    with ThreadPoolExecutor() as threads:
        waits = {"name": "a2a_inbox", "arguments": {"wait_seconds": 600}}
        poll = threads.submit(lead.post, "tools/call", **waits)
        eventually(lambda: len(team.chain()) > before)
        team.stack.cli("down")
    team.stack.up()

    assert (poll.result().status_code, poll.result().json()["code"]) == (503, "unavailable")


def test_the_supervisor_restarts_whatever_dies(team, repo, latch):
    script = agent(plan=latch.hold())
    run = team.start(repo, agent_command=script, toolchain=latch.toolchain).until_held("plan")

    for name in ("postgres", "redis", "web", "worker", "beat"):
        team.stack.process(name).kill()
    latch.release()

    assert team.cli("wait", run.id, "--json").json()["status"] == "waiting"
    assert [session["state"] for session in run.sessions()] == ["passed"] * 4


def test_losing_all_of_redis_loses_no_signoff(team, repo):
    run = team.run_until_signoff(repo)
    worker = team.stack.process("worker")
    worker.suspend()
    try:
        time.sleep(1.5)  # Its blocking read on the queue runs out, so the task stays in Redis.
        run.approve()
        redis.Redis.from_url(team.stack.state["settings"]["REDIS_URL"]).flushall()
    finally:
        worker.resume()

    assert run.settle().status == "succeeded"


def test_the_host_sleeps_for_an_hour_in_mid_session(team, repo, latch):
    script = agent(develop=f"{latch.hold()}; echo x > x")
    short = workflow(implement(timeoutSeconds=LEASE_SECONDS + 2))
    run = team.start(repo, agent_command=script, workflow=short, toolchain=latch.toolchain)
    run.until_held("implement")
    team.stack.sql(
        "UPDATE agent_sessions_session SET started_at = started_at - interval '1 hour', "
        "lease_counted_at = lease_counted_at - interval '1 hour' WHERE ended_at IS NULL"
    )
    everything = team.stack.every_process()

    signal_all(everything, signal.SIGSTOP)
    time.sleep(LEASE_SECONDS + 3)  # Longer than both the lease and the session's time limit.
    signal_all(everything, signal.SIGCONT)
    time.sleep(2 * ROUND_SECONDS)
    latch.release()

    assert (run.settle().status, run.attempts, len(run.sessions())) == ("succeeded", 1, 1)


def test_a_runner_that_falls_silent_is_replaced(team, repo, latch):
    script = agent(develop=f"{latch.hold()}; echo x > x")
    order = {"agent_command": script, "workflow": ONLY_IMPLEMENT, "toolchain": latch.toolchain}
    run = team.start(repo, **order).until_held("implement")
    [runner] = team.stack.runners()

    runner.suspend()
    eventually(lambda: is_gone(runner))
    latch.release()

    assert (run.settle().status, run.attempts) == ("succeeded", 1)
    assert [session["reason"] for session in run.sessions()] == ["Its runner fell silent.", ""]


@pytest.mark.usefixtures("no_phases")
def test_no_model_is_called_while_a_signoff_waits_for_a_day(team, repo, model):
    model.script = [("write", {"path": "fix.txt", "content": "fixed\n"})]
    signoff = {"id": "signoff", "type": "gate", "gateConfig": {"gateType": "signoff"}}
    run = team.run_until_signoff(
        repo, model=model.choice(), workflow=workflow(implement(), signoff)
    )
    calls, entries = len(model.requests), len(team.chain())

    for table, column in {"run": "ended_at", "step": "ended_at", "gate": "decided_at"}.items():
        team.stack.sql(
            f"UPDATE workflows_{table} SET created_at = created_at - interval '1 day' "
            f"WHERE {column} IS NULL"
        )
    time.sleep(6 * ROUND_SECONDS)

    assert (len(model.requests), len(team.chain())) == (calls, entries)
    assert run.refresh().status == "waiting"
    assert team.stack.runners() == []


def test_a_call_that_waits_for_a_person_keeps_its_question_over_a_restart(team, repo):
    team.post("policies", text=on_program("rmdir", "@ask"))
    script = agent(develop="touch x; rmdir y")
    run = team.start(repo, agent_command=script, workflow=ONLY_IMPLEMENT)
    ask = next_ask(team)

    (web := team.stack.process("web")).kill()
    eventually(lambda: is_gone(web) and is_healthy(team.stack.url))
    answer(team, ask, "allow")

    assert run.settle().status == "succeeded"
    assert [each["id"] for each in team.all("asks")] == [ask["id"]]
    assert len(run.sessions()) == 1
