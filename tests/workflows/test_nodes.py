from tests.support.agents import ESCALATE, action, agent, gate, implement, step, verdict, workflow
from tests.support.waiting import eventually
from tests.workflows.building import keep, open_steps, output_of, said, say, then

JOIN = gate("both", "join")


def test_a_users_own_workflow_decides_which_stages_run(team, repo):
    test = action("test", "repo.test", commit="{{ nodes.implement.output.head_sha }}")
    steps = workflow(
        implement(
            prompt="{{ trigger.data.ticket.title }} ({{ 1 + 1 }}), in {{ run.environment }}."
        ),
        test | {"branches": {"failed": "retry"}},
        action("open_pr", "pr.open"),
        aside=[step("retry", "loop", maxRetries=2, branches={"again": "implement"})],
    )
    script = agent(develop='echo "$RENSEI_ATTEMPT" > n')

    run = team.run(
        repo, title="{{ 6 * 7 }}", workflow=steps, agent_command=script, test_command="grep 2 n"
    )

    assert run.status == "succeeded"
    assert run.way[1:] == ["test:failed", "implement:passed", "test:passed", "open_pr:opened"]
    assert (run.merge_sha, repo.read("n", run.branch)) == (None, "2")
    assert "{{ 6 * 7 }} (2), in default." in run.session("implement")["given"]["prompt"]


def test_conditions_choose_by_the_triggers_inputs(team, repo):
    big = step("big", "condition", expression="trigger.data.size > 3", branches={"no": "end"})
    which = step("which", "condition", mode="switch", expression="{{ trigger.data.kind }}")
    steps = workflow(
        big,
        which | {"branches": {"bug": "fix", "spam": "fail", "default": "other"}},
        aside=[say("fix"), say("other", "{{ 12 / (trigger.data.size - 4) }}")],
        inputs={"size": "integer", "kind": {"type": "string", "default": "bug"}},
    )

    def run(**inputs):
        ended = team.run(repo, workflow=steps, inputs=inputs)
        return ended.status, said(ended) or ended.reason

    assert run(size=1) == ("succeeded", "")
    assert run(size=5) == ("succeeded", ["fix"])
    assert run(size=6, kind="blocked") == ("succeeded", ["6"])
    assert run(size=5, kind="spam") == ("failed", "which ended `spam`.")
    assert "has no value here (division by zero" in run(size=4, kind="")[1]
    for inputs, complaint in [({"size": "5"}, "must be an integer"), ({"sise": 5}, "`size`?")]:
        order = team.order(repo, workflow=steps, inputs=inputs)
        assert complaint in team.refusal("runs", **order)["message"]


DOUBLE = {
    "inputs": {"n": "integer", "by": {"type": "integer", "default": 2}},
    "outputs": {"product": {"type": "integer", "value": "{{ nodes.times.output.value }}"}},
    "steps": [
        step(
            "fit", "condition", expression="inputs.n >= 0", branches={"yes": "times", "no": "fail"}
        ),
        keep("times", value="{{ inputs.n * inputs.by }}"),
    ],
}


def test_a_group_is_reused_and_fanned_out(team, repo):
    each = step("each", "group", ref="double", forEach="{{ trigger.data.all }}", maxItems=3)
    each["config"]["inputs"] = {"n": "{{ item }}", "by": "{{ nodes.twice.output.product }}"}
    steps = workflow(
        step("once", "group", ref="double", inputs={"n": 1}),
        step("twice", "group", ref="double", inputs={"n": "{{ nodes.once.output.product }}"}),
        each,
        say("tell", "{{ nodes.each.output.results.map(result, result.product) }}"),
        groups={"double": DOUBLE},
        inputs={"all": {"type": "list", "items": "integer"}},
    )

    def run(*numbers):
        return team.run(repo, workflow=steps, inputs={"all": numbers})

    assert said(run(3, 1, 2)) == ["[12, 4, 8]"]
    assert said(run()) == ["[]"]
    assert "got 4 items, and takes 3" in run(1, 2, 3, 4).reason
    failed = run(-1, 5)
    assert (failed.status, failed.reason) == ("failed", "1 of 2 failed. fit ended `no`.")
    assert output_of(failed, "each")["results"][1] == {"outcome": "done", "product": 20}


def test_a_fan_out_keeps_to_its_limit(team, repo):
    wait = gate("wait", "signal", signalEventType="go", match={"n": "{{ inputs.n }}"})
    each = step("each", "group", ref="one", forEach=[1, 2, 3], limit=2, inputs={"n": "{{ item }}"})
    groups = {"one": {"inputs": {"n": "integer"}, "steps": [wait]}}
    run = team.start(repo, workflow=workflow(each, groups=groups))
    eventually(lambda: open_steps(run) == ["each", "one/wait", "one/wait"])

    team.post(f"runs/{run.id}/signals", type="go", data={"n": 2})
    eventually(lambda: len(run.refresh().steps) == 5)

    assert open_steps(run) == ["each", "one/wait", "one/wait"]
    for n in (1, 3):
        team.post(f"runs/{run.id}/signals", type="go", data={"n": n})
    assert run.settle().status == "succeeded"


def writing(name, script):
    arms = [{"harness": "command", "command": f"{script}; {verdict('passed')}"}]
    return action(name, "agent.invoke", card="implementer", arms=arms, branches={"passed": "both"})


def test_agents_in_parallel_branches_work_at_once_and_their_changes_are_joined(team, repo, latch):
    steps = workflow(
        then(keep("part"), "left", "right"),
        aside=[
            writing("left", f"{latch.hold()}; echo l > left.txt"),
            writing("right", f"{latch.hold()}; echo r > right.txt"),
            then(JOIN, "test"),
            action("test", "repo.test"),
        ],
    )
    run = team.start(
        repo, workflow=steps, toolchain=latch.toolchain, test_command="cat left.txt right.txt"
    )
    run.until_held("left").until_held("right")

    latch.release()

    assert run.settle().status == "succeeded"
    assert run.way[-2:] == ["both:joined", "test:passed"]


def test_a_branch_that_leaves_stops_the_one_beside_it(team, repo, latch):
    ask = gate("ask", "approval", branches={"approved": "both", "rejected": "sorry"})
    aside = [writing("slow", latch.hold()), ask, JOIN, say("sorry")]
    steps = workflow(then(keep("part"), "slow", "ask"), aside=aside)
    run = team.start(repo, workflow=steps, toolchain=latch.toolchain).until_held("slow")
    assert (run.refresh().status, run.waiting_for) == ("waiting", "approvers")

    run.reject("Not now.").settle()

    assert run.way[1:] == ["slow:superseded", "ask:rejected", "sorry:posted"]
    eventually(lambda: run.session("slow")["state"] == "cancelled")


def test_an_escalation_in_a_branch_goes_back_to_that_branch(team, repo):
    script = f'[ "$RENSEI_ATTEMPT" = 2 ] || {{ {verdict("blocked", "Which?")}; }}; echo 1 > a'
    asking = writing("asking", script)
    asking["branches"]["blocked"] = "escalate"
    aside = [asking, then(say("other"), "both"), JOIN, ESCALATE]
    run = team.run(repo, workflow=workflow(then(keep("part"), "asking", "other"), aside=aside))
    assert (run.status, run.reason) == ("escalated", "Which?")

    run.retry(guidance="That one.").settle()

    assert (run.status, said(run)) == ("succeeded", ["other"])
    assert run.way[-3:] == ["escalate:retried", "asking:passed", "both:joined"]


def test_branches_with_no_join_end_the_run_once_all_have_ended(team, repo):
    aside = [say("quick"), then(gate("ask", "approval"), "late"), say("late")]
    run = team.run(repo, workflow=workflow(then(keep("part"), "quick", "ask"), aside=aside))
    assert (run.status, said(run)) == ("waiting", ["quick"])

    assert run.approve().settle().status == "succeeded"
    assert said(run) == ["quick", "late"]


def test_a_dispatched_agent_is_not_waited_for_until_a_gate_asks(team, repo, latch):
    ours = {"session": "{{ nodes.aside.output.session }}"}
    steps = workflow(
        action("aside", "agent.dispatch", card="planner"),
        say("meanwhile"),
        gate("collect", "signal", signalEventType="session.ended", match=ours),
        say("tell", "{{ nodes.collect.output.data.summary }}"),
    )
    script = agent(plan=f"{latch.hold()}; {verdict('passed', 'A plan.')}")
    run = team.start(repo, workflow=steps, agent_command=script, toolchain=latch.toolchain)
    run.until_held("aside")
    assert (said(run), open_steps(run)) == (["meanwhile"], ["collect"])

    latch.release()

    assert said(run.settle()) == ["meanwhile", "A plan."]


def test_a_loop_can_start_the_same_branches_again(team, repo):
    second_time = step("ready", "condition", expression="has(nodes.retry)")
    aside = [
        second_time | {"branches": {"yes": "both", "no": "retry"}},
        then(say("other"), "both"),
        step("retry", "loop", maxRetries=1, branches={"again": ["other", "ready"]}),
        JOIN,
    ]

    run = team.run(repo, workflow=workflow(then(keep("part"), "ready", "other"), aside=aside))

    assert run.way[1:] == [
        "ready:no",
        "other:superseded",
        "other:posted",
        "ready:yes",
        "both:joined",
    ]
