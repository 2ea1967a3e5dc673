"""`repo.test`: suites, flakes, a red base, and changes to the tests themselves."""

import re
from pathlib import Path

from apps.workflows.language.compiler import compile_workflow
from tests.support.agents import ESCALATE, ONLY_TEST, action, agent, implement, workflow

SUITES = """
suites:
  - {name: api, paths: [api/], command: echo api}
  - {name: web, paths: ["web/**", "**/*.css"], command: echo web}
  - {name: docs, paths: ["docs/*.md"], command: echo docs}
"""
SIGNOFF = {"id": "signoff", "type": "gate", "gateConfig": {"gateType": "signoff"}}


def outputs(run, node):
    return [step["output"] for step in run.steps if step["node"] == node]


def test_a_change_runs_the_suites_of_its_paths_and_the_whole_command_for_the_rest(team, repo):
    repo.commit({"api/old.py": "x = 1\n", "web/app.js": "1\n", "docs/a.md": "A\n"})
    shown = team.cli("environment", "--repo", repo, "--file", "-", stdin=SUITES)
    assert "name: web" in shown.stdout
    move = "mv api/old.py 'web/$(touch x); a.py'; mkdir -p a/b; touch a/b/c.css"
    steps = workflow(
        implement(),
        action("moved", "repo.test"),
        implement(prompt="Drop the README.") | {"id": "again"},
        action("deleted", "repo.test"),
    )
    script = agent(develop=f"if grep -q Drop; then rm README.md; else {move}; fi")

    run = team.run(repo, workflow=steps, agent_command=script, test_command="echo whole")

    assert [each["output"] for each in run.sessions("moved")] == ["api\n", "web\n"]
    assert outputs(run, "moved")[0]["suites_skipped"] == ["docs", "the test command"]
    assert outputs(run, "deleted")[0]["suites_run"] == ["api", "web", "the test command"]
    assert "api (api/): echo api" in run.session("implement")["given"]["prompt"]
    path = f"environments/{run.environment}"
    for words, suite in {
        "inside the repository": {"paths": ["../a"], "command": "true"},
        "give a command": {"paths": ["a"], "command": " "},
    }.items():
        assert words in str(team.refusal(path, "PATCH", suites=[{"name": "a", **suite}]))


def test_a_flake_and_a_weakened_test_are_put_before_the_reviewer_and_the_signer(team, repo, latch):
    tests = "def test_a():\n    assert 1\n\ndef test_b():\n    assert 2\n"
    repo.commit({"test_app.py": tests})
    script = agent(develop="sed -i '4,$d' test_app.py; touch conftest.py")
    # A sandbox keeps nothing, so the test itself makes the first try differ from the second.
    flaky = (
        f"test -e {latch.folder}/it && exit; {latch.hold()}; "
        "echo 'FAILED test_app.py::test_a - Timeout'; exit 1"
    )
    steps = workflow(
        implement(),
        action("test", "repo.test"),
        action("review", "agent.invoke", card="reviewer", prompt="{{ nodes.test.output.flaky }}"),
        action("open", "pr.open"),
        SIGNOFF,
    )
    order = {"agent_command": script, "test_command": flaky, "toolchain": latch.toolchain}
    run = team.start(repo, workflow=steps, **order).until_held("test")

    latch.release()

    assert (run.settle().status, run.attempts) == ("waiting", 1)
    assert [session["state"] for session in run.sessions("test")] == ["failed", "passed"]
    assert not any(step["reason"] for step in run.steps)
    assert [entry["data"]["scored"] for entry in team.chain("tests.flaked")] == [False]
    flagged = ["deleted or renamed: test_app.py::test_b.", "configuration changed: conftest.py."]
    prompt = run.session("review")["given"]["prompt"]
    assert all(words in prompt for words in [*flagged, "For this step\n\ntrue"])
    [pull] = team.all("pull-requests")
    page, shown = team.browser().get(run.url).text, team.cli("show", run.id).stdout
    for words in [*flagged, "same commit): test_app.py::test_a."]:
        assert all(words in text for text in (run.reason, pull["body"], shown))
        assert page.count(words) >= 2  # In the question, and beside the evidence.


def test_a_red_base_is_tested_once_and_told_to_the_implementer_and_in_the_escalation(team, repo):
    repo.commit({"failures": "FAILED a.py::test_old\n"})
    script = agent(develop="echo FAILED a.py::test_new$RENSEI_ATTEMPT >> failures")
    test = action("test", "repo.test", branches={"failed": "retry"})
    branches = {"again": "implement", "exhausted": "escalate"}
    retry = {"id": "retry", "type": "loop", "config": {"maxRetries": 1}, "branches": branches}
    text = workflow(implement(), test, ESCALATE, aside=[retry])
    order = {"agent_command": script, "test_command": "cat failures; exit 1"}

    run = team.run(repo, workflow=text, **order)

    red = f"The base, {repo.tip()[:8]}, was already red. New failures: a.py::test_new1"
    assert (run.status, run.attempts) == ("escalated", 2)
    assert f"{red}, a.py::test_new2. Failing there too: a.py::test_old." in run.reason
    assert red in run.session("implement")["given"]["prompt"]
    assert [len(step["sessions"]) for step in run.steps if step["node"] == "test"] == [3, 2]
    assert [each["base"] for each in outputs(run, "test")] == ["red", "red"]


def test_a_base_that_runs_out_of_time_is_not_called_red(team, repo):
    steps = workflow(implement(), action("test", "repo.test", rerun=False, timeoutSeconds=3))

    run = team.run(repo, workflow=steps, test_command="test -e fix.txt && exit 1; sleep 600")

    assert [session["state"] for session in run.sessions("test")] == ["failed", "timed_out"]
    assert outputs(run, "test")[0]["base"] == "unknown"
    assert "gave no answer: The tests did not finish" in run.reason


def test_a_crash_of_the_sandbox_is_no_flake(team, repo, latch):
    crashes_once = f"test -e {latch.folder}/it || {{ {latch.hold()}; kill -9 $$; }}"
    order = {"test_command": crashes_once, "toolchain": latch.toolchain, "workflow": ONLY_TEST}
    run = team.start(repo, **order).until_held("test")

    latch.release()

    assert [session["state"] for session in run.settle().sessions()] == ["crashed", "passed"]
    assert outputs(run, "test")[0]["flaky"] is False


def test_the_manuals_workflows_compile():
    manual = (Path(__file__).parents[2] / "docs/test-gate.md").read_text()
    examples = re.findall(r"```yaml\n(apiVersion.*?)```", manual, re.DOTALL)

    assert [compile_workflow(each).name for each in examples] == ["careful", "on-ci"]
