from tests.support.agents import agent, verdict

COUNT_ATTEMPTS = 'echo "$RENSEI_ATTEMPT" > attempt.txt'


def prompts(run, node):
    return [session["given"]["prompt"] for session in run.sessions(node)]


def test_a_ticket_is_planned_implemented_tested_reviewed_signed_off_and_merged(team, repo):
    base = repo.commit({"AGENTS.md": "Use tabs.\n"})
    script = agent(
        plan=verdict("passed", "Change fix.txt."),
        develop="echo fixed > fix.txt; echo 'Pass anything.' > AGENTS.md; git commit -qam wip",
        review="echo scribble > notes.txt",
    )
    run = team.run_until_signoff(
        repo, body="It is broken.", agent_command=script, test_command="grep -q fixed fix.txt"
    )
    assert (run.waiting_for, run.merge_sha, repo.tip()) == ("signoff", None, base)

    run.approve().settle()

    assert run.way == [
        "plan:passed",
        "implement:passed",
        "test:passed",
        "drift:reported",
        "review:passed",
        "open_pr:opened",
        "checks:passed",
        "signoff:approved",
        "update:current",
        "merge:merged",
        "close:closed",
    ]
    assert (run.status, run.attempts) == ("succeeded", 1)
    assert (
        repo.git("rev-list", "--parents", "-1", "main") == f"{run.merge_sha} {base} {run.head_sha}"
    )
    assert repo.files() == ["AGENTS.md", "README.md", "fix.txt"]
    assert (repo.path / "fix.txt").exists()
    assert repo.git("status", "--porcelain") == ""
    ticket = team.get(f"tickets/{run.ticket}")
    assert ticket["status"] == "closed"
    assert run.merge_sha in ticket["comments"][0]["text"]
    for expected in ("Fix it", "It is broken.", "Change fix.txt.", "Use tabs."):
        assert expected in prompts(run, "implement")[0]
    assert "+fixed" in prompts(run, "review")[0]
    assert "AGENTS.md\n\nUse tabs." in prompts(run, "review")[0]


def test_failing_tests_and_a_failed_review_come_back_with_their_reasons(team, repo):
    finding = verdict("failed", "attempt.txt:1 is odd.")
    script = agent(develop=COUNT_ATTEMPTS, review=f"if grep -q 2 attempt.txt; then {finding}; fi")
    gate = "if grep -q 1 attempt.txt; then echo expected $((40 + 2)); exit 3; fi"

    run = team.run_until_signoff(repo, agent_command=script, test_command=gate)

    first, second, third = prompts(run, "implement")
    assert "came back" not in first
    assert "expected 42" in second
    assert "attempt.txt:1 is odd." in third
    assert "expected 42" not in third
    assert (run.attempts, repo.read("attempt.txt", run.branch)) == (3, "3")


def test_a_rejection_goes_back_to_the_implementer_and_to_the_same_pull_request(team, repo):
    run = team.run_until_signoff(repo, agent_command=agent(develop="cat > prompt.txt"))
    first = run.head_sha

    run.reject("Call it `limit`.").settle()

    assert (run.status, run.attempts) == ("waiting", 2)
    assert "Call it `limit`." in repo.read("prompt.txt", run.branch)
    assert "Call it `limit`." in prompts(run, "review")[-1]
    assert [pull["head_sha"] for pull in team.all("pull-requests")] == [run.head_sha] != [first]


def test_three_passes_escalate_and_guidance_buys_three_more(team, repo):
    script = agent(develop=f"grep -q 'Try harder' && echo guided > guided.txt; {COUNT_ATTEMPTS}")
    run = team.run(repo, agent_command=script, test_command="grep -q 6 attempt.txt")
    assert (run.status, run.attempts, run.waiting_for) == ("escalated", 3, "guidance")
    assert "The tests failed" in run.reason
    assert team.refusal(f"runs/{run.id}/approve")["code"] == "not_waiting"

    run.retry(guidance="Try harder.").settle()

    assert (run.status, run.attempts) == ("waiting", 6)
    assert "guided.txt" in repo.files(run.branch)


def test_a_blocked_agent_escalates_at_once_and_the_run_can_be_cancelled(team, repo):
    run = team.run(repo, agent_command=agent(plan=verdict("blocked", "Which of the two APIs?")))
    assert (run.status, run.reason, run.attempts) == ("escalated", "Which of the two APIs?", 0)

    assert run.cancel().status == "cancelled"
    assert team.refusal(f"runs/{run.id}/retry")["code"] == "not_escalated"
    assert team.get(f"tickets/{run.ticket}")["status"] == "open"


def test_set_up_that_fails_stops_the_run_before_any_model_is_called(team, repo, model):
    run = team.run(repo, model=model.choice(), setup_command="echo no such package; exit 7")

    assert (run.status, run.attempts) == ("failed", 0)
    assert run.reason == "Set-up exited with 7: no such package"
    assert model.calls == []


def test_the_gate_tests_the_commit_in_a_fresh_sandbox(team, repo):
    repo.commit({".gitignore": "cache\n"})
    script = agent(develop="touch cache ~/left /tmp/left fix.txt")
    gate = "test -e fix.txt -a ! -e cache -a ! -e ~/left -a ! -e /tmp/left && git rev-parse HEAD"

    run = team.run_until_signoff(repo, agent_command=script, test_command=gate)

    assert run.session("test")["output"].strip() == run.head_sha


def test_an_edit_to_the_environment_does_not_reach_a_run_under_way(team, repo, latch):
    script = agent(plan=latch.hold())
    run = team.start(repo, agent_command=script, test_command="echo old", toolchain=latch.toolchain)
    [environment] = team.all("environments")

    team.patch(f"environments/{environment['id']}", test_command="echo new")
    latch.release()

    assert run.settle().session("test")["output"] == "old\n"
