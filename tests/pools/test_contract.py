"""What every provider must do. Each fixture in `PROVIDERS` makes a pool and yields a `Rig`."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from tests.pools.work import (
    SECRET,
    UNTIL_WRITTEN_TO,
    area_of,
    let_go,
    move_the_clock,
    prefer,
    saved_work_of,
    until_replaced,
)
from tests.support.agents import ONLY_IMPLEMENT, agent, python
from tests.support.containers import first_process_of
from tests.support.waiting import eventually

PROVIDERS = ["bubblewrap", "daemon", "docker", "kubernetes"]


@dataclass
class Rig:
    pool: str
    isolation: str
    runners_in: Callable
    """The live runners of a work area, as processes."""
    holds: Callable
    """Whether anything of a work area is left."""
    keeps_areas: bool = True


@pytest.fixture
def bubblewrap(stack):
    def runners_in(area):
        return [each for each in stack.runners() if each.cwd().endswith(str(area))]

    return Rig("local", "sealed", runners_in, lambda area: (stack.home / f"work/{area}").exists())


@pytest.fixture
def daemon(new_host):
    host = new_host("box").until_ready()

    def runners_in(area):
        return [each for each in host.runners() if each.cwd().endswith(str(area))]

    return Rig("machines", "sealed", runners_in, lambda a: str(a) in str(host.areas()))


@pytest.fixture
def docker(engine):
    def runners_in(area):
        return first_process_of(engine.containers[f"rensei-{area}-runner"].process)

    def holds(area):
        return str(area) in str([*engine.containers, *engine.volumes.iterdir()])

    return Rig("docker", "sealed", runners_in, holds)


@pytest.fixture
def kubernetes(node):
    def runners_in(area):
        return first_process_of(node.pods[f"rensei-{area}"]["runner"])

    return Rig("cloud", "container", runners_in, lambda a: node.holds(str(a)), keeps_areas=False)


@pytest.fixture(params=PROVIDERS)
def rig(request, team, repo):
    rig = request.getfixturevalue(request.param)
    prefer(team, repo, rig.pool)
    return rig


def test_a_ticket_merges_behind_the_wall_that_the_pool_claims(rig, stack, team, repo):
    team.post("secrets", name="key", value=SECRET)
    repo.commit({"leak.txt": f"It is {SECRET}.\n"})
    repo.git("tag", "-am", "A release", "v1.0")
    calls_out = python(
        f"import socket; socket.create_connection(('127.0.0.1', {stack.state['port']}))"
    )
    develop = f"""
        test -e {stack.home}/secrets.json && echo home >> seen.txt
        grep -qs 'rensei_runner_[0-9a-f]' /proc/*/environ && echo token >> seen.txt
        {calls_out} 2>/dev/null && echo network >> seen.txt
        git describe >> seen.txt
        cat leak.txt
    """

    run = team.run_until_signoff(repo, agent_command=agent(develop=develop))
    assert run.approve().settle().status == "succeeded"

    seen = repo.read("seen.txt").split()
    assert seen == ["v1.0"] or (rig.isolation != "sealed" and seen == ["network", "v1.0"])
    sessions = run.sessions()
    kept = json.dumps([sessions, run.activity("implement")])
    assert ("It is " in kept, SECRET in kept) == (True, False)
    assert {each["placement"]["chosen"] for each in sessions} == {rig.pool}
    placed = [entry["data"] for entry in team.chain("session.placed")]
    assert [each["isolation"] for each in placed] == [rig.isolation] * len(sessions)
    areas = [area_of(team, each) for each in sessions]
    eventually(lambda: not any(map(rig.holds, areas)))


def test_a_lost_runner_is_replaced_and_its_work_is_saved_before_its_area_goes(rig, team, repo):
    run = team.start(repo, workflow=ONLY_IMPLEMENT, agent_command=UNTIL_WRITTEN_TO)
    lost = run.until_held("implement").session()
    [runner] = rig.runners_in(area := area_of(team, lost))

    runner.kill()
    until_replaced(run, lost)

    assert let_go(run).settle().status == "succeeded"
    assert (run.attempts, run.sessions()[0]["state"]) == (1, "crashed")
    move_the_clock(team, lost, "remove_after")
    if rig.keeps_areas:
        assert f"+{lost['id']}" in saved_work_of(team, lost)
    else:
        said = team.refusal(f"sessions/{lost['id']}/saved-work", "GET")["message"]
        assert "keeps no work area" in said
    eventually(lambda: not rig.holds(area))


def test_cancelling_ends_the_runner_and_keeps_its_work(rig, team, repo):
    run = team.start(repo, workflow=ONLY_IMPLEMENT, agent_command=UNTIL_WRITTEN_TO)
    area = area_of(team, run.until_held("implement").session())

    run.cancel()

    eventually(lambda: run.session()["state"] == "cancelled")
    assert run.session()["delivered_sha"]
    eventually(lambda: not rig.holds(area))
