"""The forge's CI as the test gate, in an environment that has no test command."""

import pytest

from tests.integrations.connected import Connected
from tests.integrations.standins import FORGES
from tests.support.agents import action, agent, implement, workflow
from tests.support.team import Run

RETRY = {
    "id": "retry",
    "type": "loop",
    "config": {"maxRetries": 1},
    "branches": {"again": "implement"},
}


def gated(**config):
    gate = {"id": "ci", "type": "gate", "gateConfig": {"gateType": "ci", **config}}
    return [implement(), action("open", "pr.open"), gate]


def start(team, world, text):
    host = Connected(team, world)
    script = agent(develop="cat; echo $RENSEI_ATTEMPT >> fix.txt")
    host.bind(as_source=False, test_command=None, agent_command=script)
    return host, Run(team, team.post("runs", title="Fix it", project="app", workflow=text))


@pytest.mark.parametrize("forge", FORGES)
def test_whatever_reports_is_the_gate_and_its_log_goes_back(team, stand_in, forge):
    *steps, gate = gated(settleSeconds=0)
    text = workflow(*steps, gate | {"branches": {"failed": "retry"}}, aside=[RETRY])
    world = stand_in(forge)
    host, run = start(team, world, text)
    red = host.reaches(run, "running", "a first check to report").head_sha

    world.report_check(red, passed=False, log="AssertionError: off by one")
    host.until(lambda: run.refresh().way.count("open:opened") == 2)
    world.report_check(run.head_sha, passed=True)

    assert host.reaches(run, "succeeded").way[2::3] == ["ci:failed", "ci:passed"]
    assert "AssertionError: off by one" in run.session("implement")["output"]


def test_it_waits_for_required_and_named_checks_and_heeds_no_other(team, stand_in):
    world = stand_in("github")
    world.require_check("tests")
    host, run = start(team, world, workflow(*gated(checks=["browser"])))
    host.reaches(run, "running", "Waiting for checks: tests, browser.")

    world.report_check(run.head_sha, passed=False, name="advice")
    world.report_check(run.head_sha, passed=True, name="tests")
    host.reaches(run, "running", "Waiting for checks: browser.")
    world.report_check(run.head_sha, passed=True, name="browser")

    assert host.reaches(run, "succeeded").way[-1] == "ci:passed"


def test_a_job_that_fails_is_not_hidden_by_another_workflows_of_the_same_name(team, stand_in):
    world = stand_in("github")
    host, run = start(team, world, workflow(*gated(checks=["test"])))
    host.reaches(run, "running", "Waiting for checks: test.")

    with world.lock:
        world.report_check(run.head_sha, passed=False, name="test", suite=7)
        world.report_check(run.head_sha, passed=True, name="test", suite=8)

    assert host.reaches(run, "failed").way[-1] == "ci:failed"


def test_silence_is_never_a_pass(team, stand_in):
    host, run = start(team, stand_in("github"), workflow(*gated(timeoutMs=1)))

    assert host.reaches(run, "failed", "waited for a first check").way[-1] == "ci:timeout"


def test_a_repository_on_no_forge_has_no_ci(team, repo):
    run = team.run(repo, workflow=workflow(*gated()), test_command=None)

    assert run.way[-1] == "ci:blocked"
    assert "Use `repo.test`" in run.reason
