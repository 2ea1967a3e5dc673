from tests.support.agents import ONLY_IMPLEMENT, verdict
from tests.support.swarm import WAITS_FOR_EVER, script
from tests.support.waiting import eventually
from tests.swarm.pools import with_a_pool_of


def test_a_full_pool_of_waiting_parents_does_not_deadlock(stack, team, repo, latch):
    [(usual,)] = stack.sql(
        "SELECT capacity FROM pools_pool WHERE org_id IS NULL AND name = 'local'"
    )
    elsewhere = stack.sql("SELECT id FROM agent_sessions_session WHERE state = 'running'")
    resize = "UPDATE pools_pool SET capacity = %s WHERE org_id IS NULL AND name = 'local'"
    parent = script(f"""
        import time
        subprocess.run({latch.hold()!r}, shell=True)
        tool("dispatch_child", goal="Be quick.", name="child", command={verdict("passed")!r})
        while tool("watch_session", session_id="child")["session"]["state"] != "passed":
            time.sleep(0.2)
        sh("touch done")
    """)
    order = {"agent_command": parent, "workflow": ONLY_IMPLEMENT, "toolchain": latch.toolchain}
    stack.sql(resize, [len(elsewhere) + 2])
    try:
        runs = [team.start(repo, **order).until_held("implement") for _ in range(2)]
        latch.release()

        assert [run.settle().status for run in runs] == ["succeeded"] * 2
    finally:
        stack.sql(resize, [usual])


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
