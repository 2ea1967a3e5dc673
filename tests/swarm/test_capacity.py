from tests.support.agents import ONLY_IMPLEMENT, verdict
from tests.support.swarm import WAITS_FOR_EVER, script
from tests.support.waiting import eventually
from tests.swarm.pools import default_pool_of, with_a_pool_of


def test_a_full_pool_of_waiting_parents_does_not_deadlock(stack, team, repo, latch):
    elsewhere = stack.sql("SELECT id FROM agent_sessions_session WHERE state = 'running'")
    parent = script(f"""
        import time
        subprocess.run({latch.hold()!r}, shell=True)
        tool("dispatch_child", goal="Be quick.", name="child", command={verdict("passed")!r})
        while tool("watch_session", session_id="child")["session"]["state"] != "passed":
            time.sleep(0.2)
        sh("touch done")
    """)
    order = {"agent_command": parent, "workflow": ONLY_IMPLEMENT, "toolchain": latch.toolchain}
    with default_pool_of(len(elsewhere) + 2, stack):
        runs = [team.start(repo, **order).until_held("implement") for _ in range(2)]
        latch.release()

        assert [run.settle().status for run in runs] == ["succeeded"] * 2


def test_an_agent_that_waits_for_mail_lends_its_place_and_one_at_work_does_not(lead):
    with_a_pool_of(1, lead)
    lead.dispatch("reader", script('tool("a2a_inbox", wait_seconds=600)'))
    lead.dispatch("worker", WAITS_FOR_EVER)
    lead.dispatch("last", verdict("passed"))

    eventually(lambda: lead.replay_session(session_id="worker")["activity"])
    states = [child["state"] for child in lead.watch_session()["children"]]
    lead.cancel_session(session_id="worker")

    assert states == ["running", "running", "queued"]
    assert lead.ended("last")["state"] == "passed"


def test_a_keys_children_do_not_go_before_an_older_ticket(stack, team, repo, lead):
    with default_pool_of(0, stack):
        run = team.start(repo, workflow=ONLY_IMPLEMENT)
        eventually(run.sessions)
        child = lead.dispatch("child", verdict("passed"))
    run.settle()

    assert lead.ended("child")["state"] == "passed"
    assert run.session()["started_at"] < team.get(f"sessions/{child['session_id']}")["started_at"]
