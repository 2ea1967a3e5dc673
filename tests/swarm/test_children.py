import json

from apps.core.unit import unit
from apps.runner.protocol import ToolCall
from apps.sessions.rulings import rule
from apps.sessions.services import hold
from tests.support.agents import ONLY_IMPLEMENT, verdict
from tests.support.swarm import WAITS_FOR_EVER, project_of, script
from tests.support.waiting import eventually
from tests.swarm.pools import with_a_pool_of

PASSES = verdict("passed")


def agents_of(run):
    listed = run.team.get("agents", run=run.id)["results"]
    return {agent["handle"].partition(".")[0]: agent for agent in listed}


def test_an_outside_coordinator_dispatches_a_child_and_hears_back(team, lead):
    command = f"cat > prompt.txt; {verdict('passed', 'Wrote it down.')}"

    child = lead.dispatch("writer", command, branch="notes/prompt", message_id="first")
    again = lead.dispatch("writer", command, message_id="first")
    [result] = lead.a2a_inbox(wait_seconds=100)["messages"]
    receipt = lead.get_session_receipt(session_id=child["session_id"], collect=True)

    assert (child["parent"], child["spawn_depth"]) == (lead.handle, 1)
    assert again["session_id"] == child["session_id"]
    assert (result["kind"], result["sender"], result["text"]) == (
        "result",
        child["handle"],
        "Wrote it down.",
    )
    assert (result["facts"]["tests"], result["facts"]["branch"]) == ("passed", "notes/prompt")
    assert receipt["collected"]["commit"] == result["facts"]["commit"]
    assert lead.get_session_receipt()["states"] == {"passed": 1}
    prompt = team.get(f"sessions/{child['session_id']}")["given"]["prompt"]
    assert "not the operator" in prompt
    assert "```\nDo your part.\n```" in prompt
    assert [entry["data"]["depth"] for entry in team.chain("agent.dispatched")] == [1]


def test_a_workflows_session_merges_its_childrens_branches(team, repo):
    parent = script(f"""
        for name in ("a", "b"):
            command = f"touch {{name}}; " + {PASSES!r}
            tool("dispatch_child", goal="Add a file.", name=name, command=command)
        for name in ("a", "b"):
            ended(name)
            tool("get_session_receipt", session_id=name, collect=True)
            sh(f"git merge --no-edit swarm/{{name}}")
    """)

    run = team.run(repo, agent_command=parent, workflow=ONLY_IMPLEMENT)

    assert run.status == "succeeded", run.session()["output"]
    diff = team.get(f"runs/{run.id}/diff")["text"]
    assert ("diff --git a/a" in diff, "diff --git a/b" in diff) == (True, True)
    assert run.attempts == 1


def test_a_branch_that_fails_the_tests_is_not_handed_on_and_can_be_built_on(
    team, repo, coordinator
):
    lead = coordinator(project=project_of(team, repo, test_command="test -e a && test -e b"))
    reviewer = script("""
        [mail] = tool("a2a_inbox", wait_seconds=600)["messages"]
        tool("get_session_receipt", session_id=mail["sender"], collect=True)
        files = sh("git diff --name-only HEAD " + mail["facts"]["branch"]).split()
        tool("a2a_complete_task", task_id=mail["task_id"], result=" and ".join(files))
    """)
    lead.dispatch("reviewer", reviewer, card="branch-reviewer")

    lead.dispatch("half", f"touch a; {PASSES}", hand_to="reviewer")
    half = lead.ended("half")
    lead.dispatch("whole", f"touch b; {PASSES}", hand_to="reviewer", start_from="half")

    assert (half["state"], half["tests"]) == ("failed", "failed")
    assert lead.ended("reviewer")["state"] == "passed"
    [handoff] = [message for message in lead.rail() if message["kind"] == "handoff"]
    assert (handoff["sender"].split(".")[0], handoff["evidence"]) == ("whole", "live")
    assert "a and b" in [message["text"] for message in lead.a2a_inbox()["messages"]]


def test_only_a_parent_steers_or_cancels_and_cancelling_reaches_the_subtree(lead, coordinator):
    middle = script(f"""
        sh("touch half-done")
        tool("dispatch_child", goal="Wait.", name="leaf", command={WAITS_FOR_EVER!r})
        tool("a2a_send_message", to="parent", text="Under way.", wait_seconds=600)
    """)
    child = lead.dispatch("middle", middle)
    lead.a2a_inbox(wait_seconds=100)
    stranger = coordinator("other")

    refusals = [
        lead.refused("cancel_session", session_id="leaf"),
        lead.refused("steer_child", session_id="leaf", text="Stop."),
        stranger.refused("cancel_session", session_id=child["handle"]),
        stranger.refused("watch_session", session_id=child["handle"]),
    ]
    cancelled = lead.cancel_session(session_id="middle", reason="Not needed.")["cancelled"]

    assert [each["code"] for each in refusals] == ["not_your_child"] * 3 + ["not_found"]
    assert [handle.split(".")[0] for handle in cancelled] == ["middle", "leaf"]
    assert [lead.ended(name)["state"] for name in ("middle", "leaf")] == ["cancelled"] * 2
    assert lead.ended("middle")["commit"]
    assert lead.get_session_receipt()["max_depth"] == 2


def test_a_parent_that_dies_leaves_no_orphans(team, repo):
    parent = script(f"""
        if not tool("watch_session")["children"]:
            tool("dispatch_child", goal="Wait.", name="orphan", command={WAITS_FOR_EVER!r})
            os.kill(os.getpid(), 9)
        finish(ended("orphan")["state"], "blocked")
    """)

    run = team.run(repo, agent_command=f"exec {parent}", workflow=ONLY_IMPLEMENT)

    assert [session["state"] for session in run.sessions()] == ["crashed", "blocked"]
    assert run.session()["summary"] == "cancelled"


def test_cancelling_a_run_or_revoking_a_key_stops_the_children(team, repo, lead):
    parent = script(f"""
        tool("dispatch_child", goal="Wait.", name="helper", command={WAITS_FOR_EVER!r})
        ended("helper")
    """)
    run = team.start(repo, agent_command=parent, workflow=ONLY_IMPLEMENT)
    outside = lead.dispatch("helper", WAITS_FOR_EVER)
    eventually(lambda: "helper" in agents_of(run))

    run.cancel()
    team.post(f"spawn-keys/{lead.record['id']}/revoke")

    eventually(lambda: agents_of(run)["helper"]["state"] == "cancelled")
    eventually(lambda: team.get(f"sessions/{outside['session_id']}")["state"] == "cancelled")
    assert lead.post("tools/list").status_code == 401


def test_a_parent_replays_its_child_and_not_the_other_way_round(lead):
    child = script("""
        print("Looking upward.", "msg_" + "0" * 32, flush=True)
        finish(tool("replay_session", session_id="parent"))
    """)
    lead.dispatch("child", child)

    refusal = json.loads(lead.ended("child")["summary"])
    replay = lead.replay_session(session_id="child")

    assert refusal["code"] == "not_your_child"
    assert "Looking upward. msg_…" in "".join(moment["text"] for moment in replay["activity"])
    assert lead.replay_session(session_id="child", after=replay["cursor"])["activity"] == []


def test_a_collected_branch_is_not_written_through_a_link(team, repo, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    parent = script(f"""
        tool("dispatch_child", goal="Add a file.", name="a", command="touch a; " + {PASSES!r})
        ended("a")
        os.symlink({str(outside)!r}, ".git/refs/heads/swarm")
        try:
            tool("get_session_receipt", session_id="a", collect=True)
        except urllib.request.HTTPError as error:
            finish(json.load(error)["message"], "blocked")
    """)

    run = team.run(repo, agent_command=parent, workflow=ONLY_IMPLEMENT)

    assert "The branch cannot be made" in run.reason
    assert list(outside.iterdir()) == []


def test_a_child_that_changes_nothing_answers_for_the_work_that_it_built_on(
    team, repo, coordinator
):
    lead = coordinator(project=project_of(team, repo, test_command="false"))
    lead.dispatch("Red", f"touch a; {PASSES}")
    red = lead.ended("Red")

    lead.dispatch("idle", PASSES, start_from="red")

    idle = lead.ended("idle")
    assert (idle["state"], idle["tests"], idle["commit"]) == ("failed", "failed", red["commit"])


def test_tests_that_crash_are_run_again_and_steering_comes_too_late(team, repo, coordinator, latch):
    crashes_once = f"[ -e {latch.folder}/it ] || {{ {latch.hold()}; kill -9 $$; }}"
    environment = {"test_command": crashes_once, "toolchain": latch.toolchain}
    lead = coordinator(project=project_of(team, repo, **environment))
    lead.dispatch("child", f"touch a; {PASSES}")
    check = eventually(lambda: [each for each in team.all("sessions") if not each["card"]])[0]
    eventually(lambda: team.all(f"sessions/{check['id']}/activity"))

    refusal = lead.refused("steer_child", session_id="child", text="One more thing.")
    latch.release()

    assert (refusal["code"], lead.ended("child")["tests"]) == ("agent_ended", "passed")
    assert team.get(f"sessions/{check['id']}")["state"] == "crashed"


def test_a_child_is_recorded_while_its_parent_is_being_ruled_on(stack, team, lead):
    """The ruling holds the parent and waits for the chain, which the child's unit holds."""
    parent = with_a_pool_of(0, lead).dispatch("parent-to-be", "true")["session_id"]
    as_a_foreign_key_does = (
        "SELECT 1 FROM agent_sessions_session WHERE id = %s FOR KEY SHARE NOWAIT"
    )

    with team.inside(), unit():
        rule(parent, ToolCall("shell.run", "true"))
        hold(parent)

        assert stack.sql(as_a_foreign_key_does, [parent]) == [(1,)]
