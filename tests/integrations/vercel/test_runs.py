"""Runs that a deployment starts, and runs that wait for one."""

import json

import pytest

from apps.workflows import engine
from tests.integrations.connected import Connected, project_on
from tests.support.agents import ESCALATE, action, agent, implement, workflow

SIGNOFF = {"id": "signoff", "type": "gate", "gateConfig": {"gateType": "signoff"}}
AGAIN = {"id": "again", "type": "loop", "config": {"maxRetries": 2}}
OPEN = action("open_pr", "pr.open")
LOG = [f"Compiling module {number}" for number in range(500)] + ["Type error in cart.ts ```"]


def on(signal, *steps):
    definition = json.loads(workflow(*steps))
    definition["triggers"][0] |= {"kind": "signal", "config": {"signalEventType": signal}}
    return json.dumps(definition)


def previewed(**config):
    gate = {"id": "preview", "type": "gate", "gateConfig": {"gateType": "preview"}}
    branches = {"failed": "again", "blocked": "escalate"}
    preview = gate | {"config": config, "branches": branches}
    return workflow(AGAIN, implement(), OPEN, preview, SIGNOFF, ESCALATE)


@pytest.fixture
def vercel(stand_in, team, repo):
    project_on(team, repo)
    return stand_in("vercel")


def connect(team, vercel, *, webhooks=True, **wish):
    connected = Connected(team, vercel, webhooks=webhooks, people=())
    connected.bind("shop", **wish)
    return connected


@pytest.mark.parametrize("webhooks", [True, False], ids=["webhooks", "polling"])
def test_a_failed_deployment_starts_one_run_with_its_log(team, repo, vercel, webhooks):
    vercel.deploy(repo.tip(), state="ERROR")  # Before the project was bound.
    vercel.webhooks.clear()
    connected = connect(team, vercel, webhooks=webhooks, workflow=on("deployment.failed", SIGNOFF))

    vercel.deploy(repo.tip(), branch="rensei/1-fix", state="ERROR")
    vercel.deploy(repo.tip(), branch="anyones", state="ERROR")
    vercel.deploy(repo.tip())
    vercel.deploy(repo.tip(), state="ERROR", log=LOG)

    run = connected.run()
    ticket = team.get(f"tickets/{team.all('tickets')[0]['id']}")
    assert ticket["title"] == "The production deployment of shop failed"
    assert "module 499\nType error in cart.ts ```\nCommand" in ticket["body"]
    connected.logged("a run's own branch")
    connected.logged("has the label `preview`")
    connected.logged("has a `deployment.succeeded` trigger")

    delivery = connected.logged("It started the run")
    assert delivery["run"] == run.id
    for webhook in vercel.webhooks:
        assert vercel.deliver(webhook, connected.hook_url).status_code == 200
    connected.poll()
    team.post(f"deliveries/{delivery['id']}/replay")
    connected.quiet()
    assert len(connected.runs()) == 1
    assert [each["event"] for each in connected.deliveries()].count("deployment.error") == 3


def test_a_binding_takes_the_targets_it_names_and_works_on_the_deployed_branch(team, repo, vercel):
    repo.git("branch", "feature")
    fixing = on("deployment.failed", SIGNOFF)
    connected = connect(team, vercel, workflow=fixing, labels=["preview"])

    vercel.deploy(repo.tip(), state="ERROR", project=vercel.add_project("other"))
    vercel.deploy(repo.tip(), state="ERROR")
    vercel.deploy(repo.tip(), state="ERROR", fork=True)
    vercel.deploy(repo.tip(), branch="feature", state="ERROR")

    connected.logged("bound to no environment")
    connected.logged("has the label `production`")
    connected.logged("It is of a fork")
    assert connected.run().base_branch == "feature"


def test_runs_that_follow_their_own_merges_stop_after_three(team, repo, vercel):
    merging = on("deployment.failed", implement(), OPEN, SIGNOFF, action("merge", "pr.merge"))
    connected = connect(team, vercel, workflow=merging)

    for number in (1, 2, 3):
        vercel.deploy(repo.tip(), state="ERROR")
        connected.reaches(
            connected.reaches(connected.run(number), "waiting").approve(), "succeeded"
        )
    vercel.deploy(repo.tip(), state="ERROR")

    connected.logged("3 runs in a row")
    vercel.deploy(repo.commit({"mine.txt": "A person's own fix"}), state="ERROR")
    connected.run(4).cancel()


def test_a_failed_preview_goes_back_and_a_ready_one_is_on_the_signoff(team, repo, vercel):
    connected = connect(team, vercel)
    fixes = 'grep -o "error in cart.ts" >> fix.txt; echo fixed >> fix.txt'
    run = team.start(repo, workflow=previewed(), agent_command=agent(develop=fixes))
    first = connected.reaches(run, "running", "Waiting for Vercel").head_sha

    def asked():
        return sum("sha" in call.query for call in vercel.calls)

    before = asked()
    with team.inside():
        for _ in range(10):
            engine.advance(run.id)
    assert asked() <= before + 1

    vercel.deploy(first, branch=run.branch, state="ERROR", log=LOG)
    connected.until(lambda: run.refresh().head_sha != first and run.head_sha[:8] in run.reason)
    vercel.deploy(first, branch=run.branch)
    ready = vercel.deploy(run.head_sha, branch=run.branch)

    connected.reaches(run, "waiting")
    assert run.preview_url == vercel.url_of(ready)
    connected.logged("It answers a preview gate")
    assert "error in cart.ts" in repo.read("fix.txt", run.branch)
    assert len(connected.runs()) == 1


def test_a_preview_that_cannot_be_had_says_why_and_can_be_retried(team, repo, vercel):
    run = team.run(repo, workflow=previewed(timeoutSeconds=1))
    assert "No Vercel project is bound to app/default" in run.reason

    connected = connect(team, vercel)
    connected.reaches(run.retry(), "escalated", "has not deployed")

    vercel.deploy(run.head_sha, branch=run.branch, url="example.org/@x>|<!channel")
    connected.reaches(run.retry(), "escalated", "without an address")

    docs = vercel.add_project("docs")
    connected.bind("docs")
    vercel.deploy(run.head_sha, branch=run.branch, project=docs, state="CANCELED")
    ready = vercel.deploy(run.head_sha, branch=run.branch)
    assert connected.reaches(run.retry(), "waiting").preview_url == vercel.url_of(ready)
