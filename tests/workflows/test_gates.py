from tests.support.agents import ESCALATE, action, gate, implement, step, workflow
from tests.support.waiting import eventually
from tests.workflows.building import keep, open_steps, said, say, then


def test_an_approval_takes_a_quorum_of_people_in_its_role(team, repo):
    ask = gate("ask", "approval", role="admin", quorum=2, prompt="Ship {{ run.project }}?")
    run = team.run(repo, workflow=workflow(ask, say("tell", "{{ nodes.ask.output.approvers }}")))
    member, admin = (team.colleague(project=run.project, role=r) for r in ("member", "admin"))
    approve = f"runs/{run.id}/approve"
    assert (run.waiting_for, run.reason) == ("approvers", "Ship app? 0 of 2 approvals.")

    assert member.refusal(approve)["code"] == "role_required"
    assert run.approve().status == "waiting"
    assert team.refusal(approve)["code"] == "already_approved"
    admin.post(approve)

    assert run.settle().status == "succeeded"
    assert said(run)[0].count("user-") == 2
    assert len(team.chain("gate.voted")) == 2


def test_an_approval_is_no_signoff(team, repo):
    ask = gate("ask", "approval", branches={"rejected": "signoff"})
    aside = [gate("signoff", "signoff", branches={"approved": "merge"})]
    steps = workflow(
        implement(), action("pr", "pr.open"), ask, action("merge", "pr.merge"), aside=aside
    )

    run = team.run(repo, workflow=steps).approve().settle()

    assert (run.status, run.merge_sha) == ("failed", None)
    assert "Nobody has signed off" in run.reason


def test_two_gates_are_open_at_once_and_each_is_answered_by_name(team, repo):
    asks = [then(gate(name, "approval"), "both") for name in ("legal", "security")]
    steps = workflow(then(keep("part"), "legal", "security"), aside=[*asks, gate("both", "join")])
    run = team.run(repo, workflow=steps)
    eventually(lambda: "legal" in team.refusal(f"runs/{run.id}/approve", step="x")["message"])
    eventually(lambda: "security" in team.refusal(f"runs/{run.id}/approve", step="x")["message"])

    assert team.refusal(f"runs/{run.id}/approve")["code"] == "several_gates"
    assert run.approve(step="security").status == "waiting"
    assert run.approve().settle().status == "succeeded"


def test_each_gate_times_out_to_its_branch(team, repo):
    soon = {"timeoutMs": 50}
    gates = [
        gate("people", "approval", **soon, branches={"timeout": "nobody"}),
        gate("news", "signal", signalEventType="never", **soon, onTimeout="branch:silence"),
        gate("far", "timer", until="2999-01-01T00:00:00Z", **soon, branches={"timeout": "late"}),
        then(gate("skipped", "signal", signalEventType="never", **soon, onTimeout="skip"), "on"),
        then(gate("near", "timer", durationSeconds=0.05), "rang"),
        then(gate("public", "timer", **soon), "rang_too"),
    ]
    ends = ["nobody", "silence", "late", "on", "rang", "rang_too"]
    part = then(keep("part"), *(each["id"] for each in gates))
    unbranched = team.start(repo, workflow=workflow(gate("people", "approval", **soon)))
    run = team.start(repo, workflow=workflow(part, aside=[*gates, *map(say, ends)]))

    eventually(lambda: run.refresh().ended_at and unbranched.refresh().ended_at)

    assert (run.status, sorted(said(run))) == ("succeeded", sorted(ends))
    assert unbranched.status == "failed"
    assert "timed out while it waited for approval" in unbranched.reason


def test_a_signal_that_came_before_its_gate_counts_and_counts_once(team, repo):
    steps = workflow(
        gate("first", "approval"),
        gate("built", "signal", signalEventType="build", match={"ok": True}),
        say("tell", "{{ nodes.built.output.data.name }}"),
        step("more", "loop", maxRetries=1, branches={"again": "built", "exhausted": "end"}),
    )
    run = team.run(repo, workflow=steps)

    def send(name, *, ok=True, **more):
        team.post(f"runs/{run.id}/signals", type="build", data={"name": name, "ok": ok}, **more)

    send("red", ok=False)
    send("early", key="once")
    send("repeated", key="once")
    run.approve()
    eventually(lambda: len(run.refresh().steps) == 6 and "the signal build" in run.reason)
    assert (said(run), open_steps(run)) == (["early"], ["built"])

    send("late")

    assert said(run.settle()) == ["early", "late"]


def test_a_gate_that_could_match_any_signal_is_blocked(team, repo):
    wait = gate("wait", "signal", signalEventType="built", match={"sha": "{{ run.head_sha }}"})

    assert "`match.sha` is empty" in team.run(repo, workflow=workflow(wait)).reason


def test_an_escalation_after_a_condition_goes_back_to_the_step_that_it_judged(team, repo):
    is_fine = step("is_fine", "condition", expression="nodes.ask.output.summary == 'Fine.'")
    is_fine["branches"] = {"yes": "end", "no": "escalate"}
    run = team.run(repo, workflow=workflow(gate("ask", "approval"), is_fine, ESCALATE))
    assert run.approve(note="Hm.").settle().status == "escalated"

    assert run.retry().settle().approve(note="Fine.").settle().status == "succeeded"
